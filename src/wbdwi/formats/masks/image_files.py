"""Masks in NRRD, NIfTI and MetaImage files, and in `.hdr`/`.img` pairs."""

import gzip
import re
import struct
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.image_checks import has_suffix
from wbdwi.formats.images import read_volumes
from wbdwi.formats.itk_files import itk_reader
from wbdwi.formats.masks.segments import Segment
from wbdwi.formats.masks.values import labels_in

PAIR_HEADERS = (".hdr", ".hdr.gz")
SAVE_WITH_POSITION = (
    "Draw it on an image of the case's maps/, and save it with that image's position, as NRRD or NIfTI."
)
_HEADER_BYTES, _VOXEL_OFFSET, _MAGIC = 348, 108, slice(344, 348)  # of NIfTI-1


def read_image_segments(path: Path, grid: Grid) -> list[Segment]:
    layers = _read_pair(path) if has_suffix(path, *PAIR_HEADERS) else read_volumes(path)
    if _has_lost_its_position(layers[0].grid, grid):
        cause = f"{path.name} has no position in the patient: its header holds a default origin or voxel size."
        raise InputError(cause, SAVE_WITH_POSITION)
    described = _slicers_segments(path) if has_suffix(path, ".nrrd", ".nhdr") else {}
    found = []
    for number, layer in enumerate(layers):
        labels = labels_in(layer, path.name)
        # A segment that was emptied still says that there is nothing of its kind.
        for label in sorted(labels.keys() | {label for place, label in described if place == number}):
            found.append(Segment([labels[label]] if label in labels else [], *described.get((number, label), ())))
    return found


def _has_lost_its_position(own: Grid, grid: Grid) -> bool:
    """An array that a script saves without its image's geometry gets the origin 0, and often voxels of 1 mm."""
    if np.abs(own.corners_mm(0.5) - grid.corners_mm(0.5)).max() <= grid.spacing_mm.max():
        return False
    has_the_shape = sorted(own.shape) == sorted(grid.shape)
    if np.abs(own.corners_mm()).max(axis=1).min() < 1e-4:
        return has_the_shape or not grid.window(np.rint(grid.to_index(own.origin_mm)), own.shape).matches(own)
    return has_the_shape and np.allclose(own.spacing_mm, 1) and not np.allclose(grid.spacing_mm, 1)


def _slicers_segments(path: Path) -> dict[tuple[int, int], tuple[str, str]]:
    """Each segment's name and coded type, by its layer and label. Slicer 4.10 gave each a layer of its own."""
    reader = itk_reader(path, "NrrdImageIO")
    fields: dict[str, dict[str, str]] = defaultdict(dict)
    for key in reader.GetMetaDataKeys():
        if found := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            fields[found[1]][found[2]] = reader.GetMetaData(key).strip()
    described = {}
    for number, each in fields.items():
        coded = re.search(r"TerminologyEntry:[^~]*~[^~]*~[^~]*\^([^~^]*)", each.get("Tags", ""))
        layer, label = each.get("Layer", number), each.get("LabelValue", "1")
        if layer.isdecimal() and label.isdecimal():
            described[int(layer), int(label)] = each.get("Name", ""), coded[1] if coded else ""
    return described


def _read_pair(path: Path) -> list[Volume]:
    """The pair is joined into one NIfTI file, so that it meets the same reader and checks as any other."""
    stem = path.name.lower().removesuffix(".gz").removesuffix(".hdr")
    partners = [each for each in path.parent.iterdir() if each.name.lower() in (f"{stem}.img", f"{stem}.img.gz")]
    try:
        header, voxels = (bytearray(_unpacked(each)) for each in (path, *partners))
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} or its .img is missing or damaged.", "Copy both files again.") from error
    if header[_MAGIC] != b"ni1\0":
        cause = f"{path.name} is no NIfTI-1 header, and Analyze's does not say how a mask lies in the patient."
        raise InputError(cause, SAVE_WITH_POSITION)
    number = "<f" if header[:4] == struct.pack("<i", _HEADER_BYTES) else ">f"
    (offset,) = struct.unpack_from(number, header, _VOXEL_OFFSET)
    struct.pack_into(number, header, _VOXEL_OFFSET, offset + _HEADER_BYTES + 4)
    header[_MAGIC] = b"n+1\0"
    with tempfile.TemporaryDirectory(prefix="wbdwi-") as folder:
        joined = Path(folder, "joined.nii")
        joined.write_bytes(header[:_HEADER_BYTES] + bytes(4) + voxels)
        try:
            return read_volumes(joined)
        except InputError as error:
            raise InputError(error.cause.replace(joined.name, path.name), error.remedy) from error


def _unpacked(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if has_suffix(path, ".gz") else path.read_bytes()
