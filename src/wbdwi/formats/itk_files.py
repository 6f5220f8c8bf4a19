"""NRRD and MetaImage, through ITK, with checks of what it takes on trust."""

import gzip
import locale
import re
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK as sitk

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.formats.image_checks import CONVERT_AGAIN, check_size, require_placed, size_of_rest

_FIELD = re.compile(r"([\w ]+?) *(?:: |=)(.*)")


def write_nrrd(image: sitk.Image, path: Path, *, compress: bool = False) -> None:
    """ITK does not notice when the last few thousand bytes find no room, so the file is checked."""
    with replacing(path) as temporary:
        try:
            sitk.WriteImage(image, itk_name(temporary), compress, 2, imageIO="NrrdImageIO")
            with temporary.open("rb") as file, gzip.open(file) as unpacked:
                _text_header(file)
                size = size_of_rest(unpacked if compress else file)
            if size != sitk.GetArrayViewFromImage(image).nbytes:
                raise EOFError
        except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise OSError(f"{path.name} could not be written; the disk may be full or read-only") from error


def read_nrrd(path: Path) -> tuple[np.ndarray, np.ndarray]:
    arrays, affine = read_itk(itk_reader(path, "NrrdImageIO"))
    with path.open("rb") as file:
        header = _text_header(file)
        if header.get("encoding", "").lower() in ("gz", "gzip"):  # ITK often stops short of the checksum
            with gzip.open(path.parent / header["datafile"] if "datafile" in header else file) as unpacked:
                if size_of_rest(unpacked) != arrays.nbytes and header.get("byteskip", "0") == "0":
                    raise EOFError
    require_placed(path, "spacedirections" in header, "space directions")
    if set(re.findall(r"\w+", header.get("spaceunits", ""))[:3]) - {"mm"}:  # which ITK ignores
        raise InputError(f"The positions in {path.name} are not in mm.", CONVERT_AGAIN)
    return arrays, _unmirrored(affine, header["spacedirections"], header.get("space", "").lower())


def _unmirrored(affine: np.ndarray, directions: str, space: str) -> np.ndarray:
    """ITK takes RAS with time for LPS, and before SimpleITK 2.6 it turns the wrong axis of LAS."""
    stated = np.array([vector.split(",")[:3] for vector in re.findall(r"\((.*?)\)", directions)[:3]], float)
    stated *= (-1 if space.startswith("r") else 1, -1 if re.match(r"(r|l|right|left)\W?a", space) else 1, 1)
    return np.diag([*np.sign((stated[::-1].T * affine[:3, :3]).sum(axis=1)), 1]) @ affine


def read_meta(path: Path) -> tuple[np.ndarray, np.ndarray]:
    arrays, affine = read_itk(itk_reader(path, "MetaImageIO"))
    with path.open("rb") as file:
        header = _text_header(file)
        if header.get("compresseddata", "").lower().startswith(("t", "1")):  # ITK ignores zlib's errors
            name, stated = header.get("elementdatafile", ""), int(header.get("compresseddatasize", 0))
            # Without a stated size, ITK unpacks a file from its very start.
            is_local = name.upper() == "LOCAL"
            packed = file.read()[:stated] if is_local else (path.parent / name).read_bytes()[: stated or None]
            unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib's or gzip's wrapping
            if len(unpacker.decompress(packed, arrays.nbytes + 1)) != arrays.nbytes or not unpacker.eof:
                raise EOFError
    require_placed(path, "elementspacing" in header or "elementsize" in header, "ElementSpacing")
    return arrays, affine


def itk_reader(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)  # left to itself, ITK knows no suffix in capitals
    reader.SetFileName(itk_name(path))
    reader.ReadImageInformation()
    check_size(path, reader.GetSize())
    return reader


def read_itk(reader: sitk.ImageFileReader) -> tuple[np.ndarray, np.ndarray]:
    image = reader.Execute()
    array = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, :3]
    grid = Grid.from_steps(array.shape[-3:], (axes * image.GetSpacing()[:3])[:, ::-1], image.GetOrigin()[:3])
    return array.reshape(-1, *grid.shape), grid.affine


def itk_name(path: Path) -> str:
    """The path as ITK can open it. SimpleITK ends the process on a name that it cannot encode."""
    if sys.platform == "win32" and not str(path).isascii():
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")  # it hands UTF-8 to `fopen`, which reads that in the locale
    try:
        return str(path).encode().decode()
    except UnicodeError as error:
        raise InputError("The name of an image or its folder is not UTF-8.", "Rename it in plain letters.") from error


def _text_header(file: BinaryIO) -> dict[str, str]:
    """NRRD's or MetaImage's fields, by their names in lower case and without spaces. `file` is left at the voxels."""
    fields: dict[str, str] = {}
    is_nrrd = False
    for line in file:
        is_nrrd |= line.startswith(b"NRRD")
        if field := _FIELD.match(line.decode(errors="replace").strip()):
            fields[field[1].lower().replace(" ", "")] = field[2].strip()
        if not line.strip() if is_nrrd else "elementdatafile" in fields:
            break
    return fields
