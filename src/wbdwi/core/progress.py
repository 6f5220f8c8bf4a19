"""Progress reporting that a terminal, a GUI or a script can listen to."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done (0 to 1) and the name of the current step."""


def silent(fraction: float, step: str) -> None:
    """Report to nobody."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """Map the 0 to 1 of one step onto `start` to `end` of the whole job."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)
