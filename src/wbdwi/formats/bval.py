"""`.bval` and `.bvec` files: a b-value and a gradient for each volume of a 4-D image."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import MAX_B_VALUE

_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\.\d{3}")
_REMEDY = "Give one b-value in s/mm² for each volume, such as `50 600 900`."


def read_bval(path: Path, volume_count: int) -> list[float]:
    """A row or a column, with any separator; title lines above the numbers are passed over."""
    words = [word for line in _lines(path) for word in line]
    for word in words:
        if not _NUMBER.fullmatch(word) or float(word) > MAX_B_VALUE:
            raise InputError(f"{path.name} holds {word[:20]!r}, which is not a b-value.", _REMEDY)
    if len(words) != volume_count:
        hint = " Commas separate values: write decimals with a point, and no thousands mark."
        raise InputError(
            f"{path.name} has {len(words)} b-values for {volume_count} volumes.",
            _REMEDY + hint * (len(words) > volume_count),
        )
    # Beside `50` and `400`, `1.000` may be a thousand as some spreadsheets write it.
    dotted = [word for word in words if "." in word]
    if dotted and all(_DOTTED_THOUSANDS.fullmatch(word) for word in dotted):
        raise InputError(f"{path.name} holds {dotted[0]}, which may mean about one or a thousand.", _REMEDY)
    b_values = [float(word) for word in words]
    if 0 < max(b_values) < 10:
        raise InputError(f"The largest b-value in {path.name} is {max(b_values):g}, so its unit is not s/mm².", _REMEDY)
    return b_values


def read_bvec(path: Path, volume_count: int) -> list[list[float]]:
    """Three rows, or else three columns."""
    try:
        table = np.nan_to_num(np.array(_lines(path), float), posinf=0, neginf=0)  # some tools write NaN for b = 0
    except ValueError:
        table = np.empty(0)
    if table.shape not in ((3, volume_count), (volume_count, 3)):
        raise InputError(
            f"{path.name} does not hold a gradient for each of {volume_count} volumes.",
            "Give three rows of numbers, with decimal points. Or remove it, if the .bval has the true b-values.",
        )
    return (table.T if len(table) == 3 else table).tolist()


def _lines(path: Path) -> list[list[str]]:
    lines = [re.findall(r"""[^\s,;"'|]+""", line) for line in path.read_text("utf-8-sig", "replace").splitlines()]
    return [words for words in dropwhile(_is_title, lines) if words]


def _is_title(words: list[str]) -> bool:
    return not words or (not _NUMBER.fullmatch(words[0].lstrip("-")) and words[0].lower() not in ("nan", "inf"))
