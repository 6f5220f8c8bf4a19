"""Which Python runs the jobs, and asking to set one up. Slicer's own Python is never changed."""

import os
from pathlib import Path
from typing import Any

from wbdwi.core.errors import InputError
from wbdwi_slicer import application
from wbdwi_slicer.environment.installed import find_environment, python_process
from wbdwi_slicer.environment.plan import Plan
from wbdwi_slicer.environment.set_up import SetUp

_NOT_SET_UP = "The packages for the analysis are not set up."
_BY_SCRIPT = "Run the script install_packages.py, in Resources/Scripts."


def chosen_python() -> Path | None:
    return _provided("Python")


def is_ready() -> bool:
    return bool(chosen_python() or find_environment(_home()))


def worker_process(module: str, *arguments: str) -> dict[str, Any]:
    """What `subprocess` needs to run one of this extension's own modules."""
    outside = application.startup_variables()
    if python := chosen_python():
        return python_process(python, outside, module, *arguments)
    if environment := find_environment(_home()):
        return environment.process(_home(), outside, module, *arguments)
    raise InputError(_NOT_SET_UP, _BY_SCRIPT)


def plan() -> Plan:
    return Plan(_home(), _provided("Wheels"), os.environ.get("WBDWI_TORCH_BACKEND", "auto"))


def set_up(*, ask: bool = True) -> SetUp:
    planned = plan()
    if ask and not application.main_window():
        raise InputError(_NOT_SET_UP, _BY_SCRIPT)
    if ask and not application.confirm(planned.announcement()):
        remedy = "Click Set up under Settings, or choose a Python of your own there."
        raise InputError("Set-up was declined." if is_ready() else _NOT_SET_UP, remedy)
    return SetUp(planned, application.startup_variables())


def _home() -> Path:
    return (_variable("Environment") or application.user_data_folder() / "SlicerWBDWI").absolute()


def _provided(name: str) -> Path | None:
    """By the user in a setting, or else by whoever runs the computer in a variable."""
    return application.path_setting(name) or _variable(name)


def _variable(name: str) -> Path | None:
    return application.typed_path(os.environ.get(f"WBDWI_{name.upper()}", ""))
