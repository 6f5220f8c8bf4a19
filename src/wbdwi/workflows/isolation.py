"""Calling a function in a new process, so that a crash, a hang or a leak ends with that process."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.failures import explain

_CALL, _OUTCOME = "call.pickle", "outcome.pickle"
_POLL_S = 0.05
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


@dataclass(frozen=True)
class Failure:
    cause: str
    remedy: str
    is_refusal: bool = False  # the input's fault, so that trying again would not help


def isolated[Outcome](
    call: Callable[[], Outcome], timeout_s: float, threads: int | None = None, stop: threading.Event | None = None
) -> Outcome | Failure:
    """`call` must be picklable. It travels in a private folder, so no path stands on a command line."""
    limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    with tempfile.TemporaryDirectory(prefix="wbdwi-", ignore_cleanup_errors=True) as folder:
        Path(folder, _CALL).write_bytes(pickle.dumps(call))
        with subprocess.Popen(
            [sys.executable, "-c", _START, folder, *map(str, sys.path)],
            env=limit | dict(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # libraries' messages name files
        ) as process:
            deadline, stop = time.monotonic() + timeout_s, stop or threading.Event()
            try:
                while process.poll() is None:
                    if stop.wait(_POLL_S) or time.monotonic() > deadline:
                        cause = f"It was stopped after {timeout_s / 60:g} minutes."
                        return Failure(cause, "Allow more with --timeout-minutes.")
            finally:
                process.kill()
        if process.returncode or not Path(folder, _OUTCOME).exists():
            cause = f"Its process ended without a result (status {process.returncode})."
            return Failure(cause, "It may have run out of memory: try fewer workers.")
        return pickle.loads(Path(folder, _OUTCOME).read_bytes())


def serve(folder: str) -> None:
    """The new process's side."""
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    tempfile.tempdir = folder
    try:
        outcome = pickle.loads(Path(folder, _CALL).read_bytes())()
    except Exception as error:
        # A full disk, a missing permission or another job's lock may be gone at the next run.
        is_passing = getattr(error.__cause__, "errno", None) is not None
        outcome = Failure(*explain(error), is_refusal=isinstance(error, InputError) and not is_passing)
    Path(folder, _OUTCOME).write_bytes(pickle.dumps(outcome))


def _end_with_parent(folder: str) -> None:
    """A killed worker's call is given to another worker, and the two must not both write."""
    pipe = sys.stdin.fileno()
    os.set_blocking(pipe, False)  # on Windows, a waiting read blocks the loading of libraries
    while True:
        try:
            os.read(pipe, 1)  # nothing is ever written, so this returns only once the parent has gone
            break
        except BlockingIOError:
            time.sleep(_POLL_S)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
