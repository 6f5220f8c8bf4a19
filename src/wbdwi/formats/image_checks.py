"""What the readers of all image formats check."""

import io
import math
from pathlib import Path

from wbdwi.core.errors import InputError

MAX_VOXELS = 2_000_000_000
CONVERT_AGAIN = "Convert it again from DICOM, for example with dcm2niix."


def has_suffix(path: Path, *suffixes: str) -> bool:
    return path.name.lower().endswith(suffixes)


def size_of_rest(stream: io.BufferedIOBase) -> int:
    """Of a gzip stream, this tests the checksum too."""
    start = stream.tell()
    return stream.seek(0, io.SEEK_END) - start


def require_placed(path: Path, is_stated: object, fields: str) -> None:
    """The libraries would make up an orientation, and voxels of 1 mm."""
    if not is_stated:
        raise InputError(f"{path.name} does not say how it lies in the patient (no {fields}).", CONVERT_AGAIN)


def check_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) < 3:
        raise InputError(f"{path.name} is a 2-D image.", "Give a 3-D volume.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{path.name} has {math.prod(shape):,} voxels; the limit is {MAX_VOXELS:,}.",
            "Check that it is an MR image.",
        )
