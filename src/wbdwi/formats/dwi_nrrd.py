"""The DWI NRRD of 3D Slicer, whose header holds the largest b-value and a gradient for each volume."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import MAX_B_VALUE
from wbdwi.formats.image_checks import CONVERT_AGAIN, has_suffix

_FIELD = re.compile(rb"^DWMRI_([\w-]+) *:=(.*)", re.MULTILINE)


def dwi_fields(path: Path) -> dict[str, bytes]:
    """Empty for any other image."""
    if not (has_suffix(path, ".nrrd", ".nhdr") and path.is_file()):
        return {}
    with path.open("rb") as file:
        lines: Iterator[bytes] = takewhile(bytes.strip, file)
        header = b"".join(lines)
    return {name.decode().lower(): value for name, value in _FIELD.findall(header)}


def read_nrrd_b_values(path: Path, volume_count: int) -> list[float]:
    """The longest gradient has the stated b-value, and b grows with the square of the length."""
    fields = dwi_fields(path)
    try:
        largest = float(fields["b-value"])
        weights = np.array([weight for index in range(volume_count) for weight in _weights(fields, index)])
        if len(weights) != volume_count or not (0 < weights.max() < np.inf and 0 < largest <= MAX_B_VALUE):
            raise ValueError
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(
            f"The header of {path.name} lacks the b-value, or a gradient for each of its {volume_count} volumes.",
            CONVERT_AGAIN,
        ) from error
    return np.rint(largest * weights / weights.max()).tolist()


def _weights(fields: dict[str, bytes], index: int) -> list[float]:
    """Of this volume and its repeats, which have no field of their own."""
    if gradient := fields.get(f"gradient_{index:04}"):
        weight = np.square(np.array(gradient.split(), float)).sum()
    elif matrix := fields.get(f"b-matrix_{index:04}"):
        weight = np.array(matrix.split(), float)[[0, 3, 5]].sum()
    else:
        return []
    return [weight] * min(int(fields.get(f"nex_{index:04}", 1)), 10_000)
