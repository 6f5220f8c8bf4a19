"""`.bval` files: one b-value for each volume of a 4-D image."""

import math
import re
from pathlib import Path

from wbdwi.core.errors import InputError

MAX_B_VALUE = 20_000
_REMEDY = "Give one b-value in s/mm² for each volume, such as `50 600 900`."


def read_bval(path: Path, volume_count: int) -> list[float]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    b_values = []
    for word in re.findall(r"""[^\s,;"']+""", text):
        try:
            b_values.append(float(word))
        except ValueError:
            b_values.append(math.nan)
        if not 0 <= b_values[-1] <= MAX_B_VALUE:
            raise InputError(f"{path.name} holds {word[:20]!r}, which is not a b-value.", _REMEDY)
    if len(b_values) != volume_count:
        hint = " Commas separate values: write decimals with a point, and no thousands mark." if "," in text else ""
        raise InputError(f"{path.name} has {len(b_values)} b-values for {volume_count} volumes.", _REMEDY + hint)
    if 0 < max(b_values) < 10 or (re.search(r"(?<![\d.])[1-9]\.\d{3}(?![\deE])", text) and _has_whole_numbers(text)):
        raise InputError(f"{path.name} has b-values such as 1.000, which may mean one or a thousand.", _REMEDY)
    return b_values


def _has_whole_numbers(text: str) -> bool:
    """Beside `50` and `400`, `1.000` is a thousand as some spreadsheets write it."""
    return re.search(r"(?<![\d.])[1-9]\d+(?![\d.])", text) is not None and re.search(r"\d{2}\.\d", text) is None
