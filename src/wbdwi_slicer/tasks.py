"""Work that goes on while the window stays alive. The session polls it from a timer."""

import json
import logging
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from wbdwi.cli.worker import JOB, MESSAGES
from wbdwi.core.errors import InputError
from wbdwi_slicer import packages
from wbdwi_slicer.environment.program import NO_WINDOW
from wbdwi_slicer.environment.set_up import SetUp

_CHECK_THE_PYTHON = "Under Settings, check the Python that is set there (3.12 or later), or click Set up."


class JobError(InputError):
    def __init__(self, cause: str, remedy: str, choices: list[str]) -> None:
        super().__init__(cause, remedy)
        self.choices = choices  # the studies to choose from, if that is what is missing


class Worker:
    """A `wbdwi` job in a process of its own, so that Slicer never loads torch and a cancel always works."""

    poll_ms = 50

    def __init__(self, command: str, options: dict[str, Any]) -> None:
        self.command, self.progress = command, (0.0, "Starting")
        self._said: dict[str, Any] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="wbdwi-"))
        job = json.dumps({"command": command, "options": options}, default=os.fspath)
        (self._folder / JOB).write_text(job, encoding="utf-8")
        (self._folder / MESSAGES).touch()
        self._bytes_heard = 0
        try:
            self._process = subprocess.Popen(
                **packages.worker_process("wbdwi.cli.worker", str(self._folder)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            shutil.rmtree(self._folder)
            raise InputError(f"Python could not be started ({error.strerror}).", _CHECK_THE_PYTHON) from error

    def is_done(self) -> bool:
        has_ended = self._process.poll() is not None
        self._listen()
        return has_ended

    def outcome(self) -> Any:
        shutil.rmtree(self._folder, ignore_errors=True)
        if "outcome" in self._said:
            return self._said["outcome"]
        if "failure" in self._said:
            if self._said["traceback"]:
                logging.error("The wbdwi worker failed:\n%s", self._said["traceback"])
            cause, remedy = self._said["failure"]
            raise JobError(cause, remedy, self._said["choices"])
        raise InputError(
            f"The worker process ended without a result (status {self._process.returncode}).",
            "It may have run out of memory: close other programs." if "pid" in self._said else _CHECK_THE_PYTHON,
        )

    def stop(self) -> None:
        (self._folder / JOB).unlink(missing_ok=True)
        # PythonSlicer is a launcher, and killing it would leave the real process running.
        if not self.is_done() and "pid" in self._said:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.kill(self._said["pid"], getattr(signal, "SIGKILL", signal.SIGTERM))
                self._process.wait(2)
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _listen(self) -> None:
        with (self._folder / MESSAGES).open("rb") as messages:
            messages.seek(self._bytes_heard)
            for line in messages:
                if line.endswith(b"\n"):
                    self._bytes_heard += len(line)
                    self._said |= json.loads(line)
        self.progress = tuple(self._said.get("progress", self.progress))


class Background:
    """A function on a thread. It must not touch Qt or MRML."""

    poll_ms = 0

    def __init__(self, step: str, function: Callable[[], Any]) -> None:
        self.progress = (1.0, step)
        pool = ThreadPoolExecutor(1)
        self._future = pool.submit(function)
        pool.shutdown(wait=False)

    def is_done(self) -> bool:
        # Slicer's idle event loop keeps the GIL, so the thread gets on only while this waits.
        return bool(wait([self._future], timeout=0.02).done)

    def outcome(self) -> Any:
        return self._future.result()

    def stop(self) -> None:
        """It only reads, so it may run out unheard."""
        self._future.cancel()


type Task = Worker | Background | SetUp
