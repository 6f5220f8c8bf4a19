import os
import subprocess
import sys
from pathlib import Path

from support.missing import leave_out

DEBIAN_PACKAGES = Path("/usr/lib/python3/dist-packages")


def run_gui_tests(repository, *arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "Testing/gui", *arguments]
    assert subprocess.run(command, cwd=repository, env={**os.environ, **environment}, check=False).returncode == 0


def test_on_qt_6(repository):
    run_gui_tests(repository, WBDWI_QT="6")


def test_on_qt_5(repository, tmp_path):
    for package in ("PySide2", "shiboken2"):  # PyPI has none for this Python
        if not (DEBIAN_PACKAGES / package).is_dir():
            leave_out("needs Debian's PySide2")
        (tmp_path / package).symlink_to(DEBIAN_PACKAGES / package)
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    run_gui_tests(repository, WBDWI_QT="5", PYTHONPATH=os.pathsep.join(paths))
