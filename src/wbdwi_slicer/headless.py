"""The `wbdwi` command inside `Slicer --python-script`."""

import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence

from wbdwi.core.failures import EXPECTED, explain
from wbdwi_slicer import application, packages
from wbdwi_slicer.environment.program import NO_WINDOW


def run_command(arguments: Sequence[str]) -> int:
    """In the worker's Python, with its output and exit status. It never installs anything."""
    arguments = arguments[1:] if list(arguments[:1]) == ["--"] else arguments
    process = packages.worker_process("wbdwi", *arguments)
    if sys.platform != "win32":
        return subprocess.run(**process, check=False).returncode
    # Slicer has no console there, so the process would print into a window of its own, which closes with it.
    process["env"]["PYTHONIOENCODING"] = "utf-8"
    run = subprocess.run(
        **process,
        input="",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        creationflags=NO_WINDOW,
        check=False,
    )
    print(run.stderr, end="", file=sys.stderr)
    print(run.stdout, end="")
    return run.returncode


def install_packages() -> int:
    """Without asking. Packages that are there and work are left as they are."""
    if packages.is_ready():
        status = run_command(["doctor"])
        if status == 0 or packages.chosen_python():
            return status
    print(packages.plan().announcement(), flush=True)
    task, shown = packages.set_up(ask=False), ""
    try:
        while not task.is_done():
            if task.progress[1] != shown:
                print(shown := task.progress[1], flush=True)
            time.sleep(task.poll_ms / 1000)
    finally:
        task.stop()
    print(task.outcome())
    return 0


def run_and_leave(job: Callable[[], int]) -> None:
    """Slicer would otherwise stay open after the script, even one that failed."""
    status = 1
    try:
        status = job()
    except EXPECTED as error:
        print("wbdwi: {}\n{}".format(*explain(error)), file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        application.leave(status)
