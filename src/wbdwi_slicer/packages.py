"""Installing what the worker needs into Slicer's Python, without changing anything that is there."""

import importlib.metadata
import tempfile
from pathlib import Path
from subprocess import CalledProcessError

from wbdwi.core.errors import InputError
from wbdwi.core.requirements import NETWORK_PACKAGES, requirements
from wbdwi_slicer import application

_WITHOUT_NETWORK = ("inspect", "maps", "stats", "export", "audit", "simulate")
_BROKEN_IN_SLICER = 'torch!=2.13.*; sys_platform == "win32"'
_OUTSIDE_PYTHON = "or choose a Python of your own under Settings"


def needed_for(command: str) -> list[str]:
    if command == "doctor" or application.chosen_python():
        return []
    return [
        line for name, line in requirements().items() if name not in NETWORK_PACKAGES or command not in _WITHOUT_NETWORK
    ]


def ensure(command: str, *, ask: bool = True) -> None:
    needed = needed_for(command)
    if application.has_packages(needed):
        return
    installed = {each.name for each in importlib.metadata.distributions() if each.name}
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in sorted(installed)]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join([*pins, _BROKEN_IN_SLICER]), encoding="utf-8")
        try:
            application.install_packages(needed, constraints, ask=ask)
        except RuntimeError as error:
            remedy = f"Try again and accept the installation, {_OUTSIDE_PYTHON}."
            raise InputError("The packages for this step are not installed.", remedy) from error
        except CalledProcessError as error:
            cause = "The packages could not be installed without replacing some of Slicer's, or without a network."
            raise InputError(cause, f"Check the connection, {_OUTSIDE_PYTHON}.") from error
