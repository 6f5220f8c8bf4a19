"""The product and the test host as other processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

from support.missing import leave_out

REPOSITORY = Path(__file__).parents[2]
MODULE_FOLDERS = [REPOSITORY / name for name in ("WBDWISkeleton", "WBDWIAtlas", "UncertaintySeg")]
IS_IN_SLICER = "PythonQt" in sys.modules
WORKER_PYTHON = os.environ.get("WBDWI_PYTHON", sys.executable)  # the host's own has no torch


def host_python():
    """Python 3.12 with Slicer's core and packages, which `make test` sets up."""
    python = Path(os.environ.get("WBDWI_HOST_PYTHON", REPOSITORY / ".venv-host" / "bin" / "python"))
    return python if python.exists() else leave_out("needs the test host's environment: run `make test`")


def host_environment(**variables):
    """The host finds the tests' support there, and runs its jobs in the Python of these tests."""
    paths = [variables.pop("PYTHONPATH", None), str(REPOSITORY / "Testing"), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), "WBDWI_PYTHON": WORKER_PYTHON} | variables


def wbdwi_command(*arguments):
    subprocess.run([WORKER_PYTHON, "-m", "wbdwi", *map(str, arguments)], check=True, capture_output=True)


def host_command(*arguments, variables=None, **options):
    """Another Slicer from within Slicer, or else the test host, with Slicer's own arguments."""
    environment = host_environment(**variables or {})
    application = [os.environ["WBDWI_SLICER"]] if IS_IN_SLICER else [host_python(), "-m", "host"]
    command = [*application, "--testing", "--no-splash", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.01)


def measure(*arguments):
    """Wall seconds, peak gigabytes and what was printed, of a new Python. Needs Linux."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as job:
        printed = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, printed
