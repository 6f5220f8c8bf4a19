"""The errors that callers can catch."""


class WbdwiError(Exception):
    """Base of every error that the product raises on purpose."""


class InputError(WbdwiError):
    """The input was refused. The command exits with status 2."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class GeometryError(WbdwiError):
    """Images on different grids were combined without resampling."""
