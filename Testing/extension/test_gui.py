import subprocess

from support.missing import leave_out
from support.processes import host_environment, host_python


def run_gui_tests(repository, *paths, **variables):
    command = [host_python(), "-m", "pytest", "-q", "--tb=short", *paths]
    assert subprocess.run(command, cwd=repository, env=host_environment(**variables), check=False).returncode == 0


def test_on_qt_6(repository):
    """Slicer ships with Qt 5. For the sake of time, Qt 6 gets what depends most on Qt: jobs, the mouse and the keys."""
    names = ("load_and_run", "correct", "slicers_rules")
    run_gui_tests(repository, *(f"Testing/gui/test_{name}.py" for name in names), WBDWI_QT="6")


def test_on_qt_5(repository, tmp_path):
    # PyPI has no PySide2 for Python 3.12. conda-forge's is in the Python that the host's environment was made from.
    packages = host_python().resolve().parents[1] / "lib" / "python3.12" / "site-packages"
    for package in ("PySide2", "shiboken2"):
        if not (packages / package).is_dir():
            leave_out("needs conda-forge's PySide2: install micromamba, delete .venv-host and run `make test`")
        (tmp_path / package).symlink_to(packages / package)
    run_gui_tests(repository, "Testing/gui", WBDWI_QT="5", PYTHONPATH=str(tmp_path))
