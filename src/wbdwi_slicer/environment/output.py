"""Reading what pip and uv print: how far a download is, and why one failed."""

import re

from wbdwi.core.errors import InputError
from wbdwi_slicer.environment.plan import PREPARE_WHEELS

_STARTED = re.compile(r"^Downloading (\S+).* \(([\d.]+)([KMG])iB\)$", re.M)
_FINISHED = re.compile(r"^ *Downloaded (\S+)", re.M)
_UNIT_MB = {"K": 2**10 / 1e6, "M": 2**20 / 1e6, "G": 2**30 / 1e6}
_NO_SUCH_PACKAGE = "No solution found|No matching distribution"
_OFFLINE = "or choose a folder of wheels under Settings"
# The first that matches counts: pip ends in "No matching distribution" after any trouble with the network, too.
_CAUSES = {
    "No space left|not enough space|quota exceeded": ("The disk is full.", "Free some space, and try again."),
    "Permission denied|Access is denied|Read-only file system": (
        "A file could not be written or run.",
        "Check the folder's permissions, or name another in $WBDWI_ENVIRONMENT.",
    ),
    "certificate": (
        "The download server's certificate is not trusted, as happens behind a hospital's proxy.",
        f"Ask for the proxy's certificate to be installed on this computer, {_OFFLINE}.",
    ),
    r"Failed to fetch|error sending request|NewConnectionError|connection broken|timed out|40[137] [A-Z]": (
        "The download server could not be reached.",
        f"Check the connection and the proxy, and try again; {_OFFLINE}.",
    ),
    _NO_SUCH_PACKAGE: (
        "A package has no build for this computer, or the package index lacks it.",
        "Install wbdwi in a Python of your own, and choose that under Settings.",
    ),
}


def downloaded_mb(output: str) -> tuple[float, float]:
    """The size of the finished downloads, and of all that have begun."""
    sizes = {name: float(size) * _UNIT_MB[unit] for name, size, unit in _STARTED.findall(output)}
    return sum(sizes.get(name, 0) for name in set(_FINISHED.findall(output))), sum(sizes.values())


def failure_in(output: str, *, from_wheels: bool) -> InputError:
    """It ends with the installer's own words, which name the package or the server."""
    causes = _CAUSES | ({_NO_SUCH_PACKAGE: ("The folder lacks a wheel.", PREPARE_WHEELS)} if from_wheels else {})
    matching = (each for pattern, each in causes.items() if re.search(pattern, output, re.I))
    cause, remedy = next(matching, ("The installer failed.", "Try again."))
    start = re.search("^(error|ERROR|Traceback)", output, re.M)
    words = " ".join(output[start.start() if start else 0 :].split())
    return InputError(f"Set-up did not finish. {cause}", f"{remedy}\n\nThe installer said: {words[-600:]}")
