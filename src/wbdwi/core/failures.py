"""What to tell a person when a job fails."""

import re

from wbdwi.core.errors import InputError

EXPECTED = (InputError, OSError, MemoryError, ImportError)
"""Failures that are no fault of the program, and so get no traceback."""

_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|failed to allocate|bad_alloc", re.I)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Torch and ITK say so only in words."""
    return bool(_NO_MEMORY.search(str(error)))


def explain(error: Exception) -> tuple[str, str]:
    """The cause and the remedy. File names are left out, since paths often name patients."""
    if isinstance(error, InputError):
        return error.cause, error.remedy
    if isinstance(error, OSError):
        return f"{error.strerror or error}.", "Check permissions and free disk space."
    if isinstance(error, MemoryError):
        return "Out of memory.", "Close other programs, or use a larger machine."
    if isinstance(error, ImportError):
        return f"A package is missing or broken ({error.name}).", "`wbdwi doctor`, or Diagnostics in Slicer, says more."
    return f"The program failed ({type(error).__name__}).", "Please report it, with the log and the diagnostics."
