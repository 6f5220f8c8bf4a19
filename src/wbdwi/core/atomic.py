"""Writes that appear whole or not at all, and one job at a time."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wbdwi.core.errors import InputError

_STAGING, _FINISHED, _LOCK = ".writing", ".finished", ".lock"
ANOTHER_FOLDER = "Choose a new or empty folder."


@contextmanager
def replacing(path: Path, *, flush: bool = False) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if the block succeeds.

    `flush` is for what cannot be computed again: without it, a power cut may leave the new name on an empty file.
    """
    temporary = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield temporary
        if flush:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which becomes `path` if the block succeeds. `path` must be absent or empty."""
    with staging_in(path) as temporary:
        if any(path.glob("[!.]*")):
            raise InputError("The output folder is not empty.", ANOTHER_FOLDER)
        yield temporary


def _move_entries(finished: Path) -> None:
    for entry in sorted(finished.iterdir(), key=lambda entry: entry.suffix == ".json"):  # an index goes last
        entry.replace(finished.parent / entry.name)


@contextmanager
def staging_in(folder: Path, move_in: Callable[[Path], None] = _move_entries) -> Iterator[Path]:
    """A hidden folder within `folder`, for one job at a time, whose files move into `folder` if the block succeeds.

    One rename marks them as finished. If the job is killed after it, the next runs `move_in` on what is left.
    """
    is_new, staging, finished = not folder.exists(), folder / _STAGING, folder / _FINISHED

    def finish() -> None:
        if finished.exists():
            move_in(finished)
            shutil.rmtree(finished)

    try:
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_locked(folder / _LOCK))
                shutil.rmtree(staging, ignore_errors=True)  # a killed job's
                finish()
                staging.mkdir()
            except OSError as error:
                cause = f"The case or the output folder cannot be written to ({error.strerror})."
                raise InputError(cause, "Check permissions and free disk space, or use another folder.") from error
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            yield staging
            staging.rename(finished)
            finish()
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however it ends."""
    busy = InputError("Another job is writing to this folder.", "Try again when it has finished.")
    if sys.platform == "win32":
        import msvcrt

        try:
            with path.open("a") as file:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                except PermissionError as error:
                    raise busy from error
                yield
        finally:
            with suppress(OSError):  # Windows removes no file that another job has open
                path.unlink()
    else:
        import fcntl

        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise busy from error
            except OSError:  # some cluster file systems have no locks
                pass
            if not os.fstat(file.fileno()).st_nlink:  # its last holder has just removed it
                raise busy
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
