"""The product and the test host as other processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
MODULE_FOLDERS = [REPOSITORY / name for name in ("WBDWISkeleton", "WBDWIAtlas", "UncertaintySeg")]


def wbdwi_command(*arguments):
    subprocess.run([sys.executable, "-m", "wbdwi", *map(str, arguments)], check=True, capture_output=True)


def host_command(*arguments, **options):
    """With Slicer's own arguments."""
    paths = filter(None, [str(REPOSITORY / "Testing"), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-m", "host", "--testing", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False, **options)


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
