"""An environment that has been set up: a Python, and a folder of packages for it."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wbdwi.core.requirements import requirements

RECORD = "environment.json"
SLICER_PYTHON = "{}.{}".format(*sys.version_info)
_SOURCE = Path(__file__).resolve().parents[2]


def python_process(python: Path | str, variables: Mapping[str, str], module: str, *arguments: str) -> dict[str, Any]:
    """What `subprocess` needs to run one of this extension's own modules."""
    paths = os.pathsep.join(filter(None, [str(_SOURCE), variables.get("PYTHONPATH")]))
    return {"args": [str(python), "-P", "-m", module, *arguments], "env": {**variables, "PYTHONPATH": paths}}


@dataclass(frozen=True)
class Environment:
    python: str | None  # None is Slicer's own, which moves when Slicer is upgraded
    python_version: str
    packages: str  # the name of their folder
    requirements: list[str]  # of the release that set it up

    def write(self, home: Path) -> None:
        (home / RECORD).write_text(json.dumps(asdict(self), indent=2), encoding="utf-8")

    def process(self, home: Path, outside: Mapping[str, str], module: str, *arguments: str) -> dict[str, Any]:
        """`outside` are the variables from before Slicer added its own, which would mislead any other Python."""
        entry = ("wbdwi_slicer.environment.enter", str(home / self.packages), module, *arguments)
        return python_process(self.python or sys.executable, outside if self.python else os.environ, *entry)


def find_environment(home: Path) -> Environment | None:
    """None if there is none, if a part of it has gone, or if this release needs other packages."""
    try:
        found = Environment(**json.loads((home / RECORD).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    has_python = Path(found.python).exists() if found.python else found.python_version == SLICER_PYTHON
    is_current = found.requirements == list(requirements().values())
    return found if has_python and is_current and (home / found.packages).is_dir() else None
