"""One of set-up's programs, running while the window stays alive."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Program:
    def __init__(self, folder: Path, args: Sequence[str | Path], env: Mapping[str, str]) -> None:
        """It runs in `folder`, where its output is kept."""
        self._answer, self._remarks = folder / "stdout.txt", folder / "stderr.txt"
        with self._answer.open("wb") as answer, self._remarks.open("wb") as remarks:
            self._process = subprocess.Popen(
                args,
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=answer,
                stderr=remarks,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )

    def status(self) -> int | None:
        return self._process.poll()

    def answer(self) -> str:
        return self._answer.read_text(encoding="utf-8", errors="replace").strip()

    def remarks(self) -> str:
        return self._remarks.read_text(encoding="utf-8", errors="replace")

    def stop(self) -> None:
        """With its children: Slicer's Python is a launcher, and another process does the work."""
        if self.status() is None:
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(command, capture_output=True, creationflags=NO_WINDOW, check=False)
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
