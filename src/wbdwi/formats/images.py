"""NIfTI, NRRD and MetaImage files."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK as sitk

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

NIFTI_SUFFIXES, _META_SUFFIXES = (".nii.gz", ".nii"), (".mha", ".mhd")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", *_META_SUFFIXES)
MAX_VOXELS = 2_000_000_000
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_MOST_COMPRESSION = 1032  # that gzip can reach
_FIELD = re.compile(r"([\w ]+?) *(?:: |=)(.*)")
_CONVERT_AGAIN = "Convert it again from DICOM, for example with dcm2niix."


def image_stem(path: Path) -> str | None:
    """The name without its image suffix, or None if it has none."""
    return next((path.name[: -len(end)] for end in IMAGE_SUFFIXES if _is(path, end)), None)


def read_volumes(path: Path) -> list[Volume]:
    """Every 3-D volume of a file, with canonical axes."""
    read = _read_nifti if _is(path, *NIFTI_SUFFIXES) else _read_meta if _is(path, *_META_SUFFIXES) else _read_nrrd
    try:
        arrays, affine = read(path)
    except (OSError, EOFError, RuntimeError, ValueError, OverflowError, zlib.error) as error:
        raise InputError(
            f"{path.name} cannot be read: it is missing, cut short or damaged.", "Copy or export it again."
        ) from error
    if arrays.dtype.kind not in "iuf":
        raise InputError(f"{path.name} holds complex or colour voxels.", "Export magnitude images.")
    return [Volume(array, Grid(array.shape, affine)).canonical() for array in arrays]


def read_volume(path: Path) -> Volume:
    volumes = read_volumes(path)
    if len(volumes) != 1:
        raise InputError(f"{path.name} holds {len(volumes)} volumes where one is expected.", "Save it as a 3-D image.")
    return volumes[0]


def write_volume(
    volume: Volume, path: Path, *, compress: bool = False, fields: Mapping[str, str] | None = None
) -> None:
    """As NIfTI or NRRD. If it cannot be written whole, there is an OSError and `path` is as it was."""
    if _is(path, *NIFTI_SUFFIXES):
        _write_nifti(volume, path)
    elif _is(path, ".nrrd"):
        image = volume.to_sitk()
        for key, value in (fields or {}).items():
            image.SetMetaData(key, value)
        write_nrrd(image, path, compress=compress)
    else:
        raise InputError("An image is written as NRRD or NIfTI.", "End its name in .nrrd or .nii.gz.")


def write_nrrd(image: sitk.Image, path: Path, *, compress: bool = False) -> None:
    """ITK does not notice when the last few thousand bytes find no room, so the file is checked."""
    with replacing(path) as temporary:
        try:
            sitk.WriteImage(image, _for_itk(temporary), compress, 2, imageIO="NrrdImageIO")
            with temporary.open("rb") as file, gzip.open(file) as unpacked:
                _text_header(file)
                size = _size_of_rest(unpacked if compress else file)
            if size != sitk.GetArrayViewFromImage(image).nbytes:
                raise EOFError
        except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise OSError(f"{path.name} could not be written; the disk may be full or read-only") from error


def _write_nifti(volume: Volume, path: Path) -> None:
    """Not with ITK, which reports no failure at all, and straightens a sheared grid."""
    import nibabel

    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    image = nibabel.Nifti1Image(array.T, None, dtype=array.dtype)
    affine = _RAS_TO_LPS @ volume.grid.affine[:, [2, 1, 0, 3]]
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    with replacing(path) as temporary:
        temporary.write_bytes(gzip.compress(image.to_bytes(), 2, mtime=0) if _is(path, ".gz") else image.to_bytes())


def _read_nifti(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        import nibabel  # ITK refuses ordinary files whose direction cosines are rounded
    except ModuleNotFoundError:  # in Slicer, which reads only a case's masks
        return _read_nifti_with_itk(path)
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    try:
        image = nibabel.load(path, mmap=False)
    except (ImageFileError, HeaderDataError) as error:
        raise ValueError("not a NIfTI header") from error
    _check_size(path, image.shape)
    _require_placed(path, image.header["sform_code"] or image.header["qform_code"], "qform or sform")
    if math.prod(image.shape) > _MOST_COMPRESSION * path.stat().st_size:
        raise EOFError  # before nibabel takes the memory
    with _open_nifti(path) as stream:
        array = np.asanyarray(type(image).from_stream(stream).dataobj)
        _size_of_rest(stream)  # nibabel stops short of gzip's checksum
    array = np.array(array.T, array.dtype.newbyteorder("="))  # a copy, since nibabel may have mapped the file
    return array.reshape(-1, *array.shape[-3:]), _from_ras(image.affine, int(image.header["xyzt_units"]))


def _read_nifti_with_itk(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """As nibabel would. ITK makes up what a short file lacks, and often prefers the qform to the sform."""
    reader = _itk_reader(path, "NiftiImageIO")
    field = reader.GetMetaData
    _require_placed(path, int(field("sform_code")) or int(field("qform_code")), "qform or sform")
    voxel_bytes = math.prod(reader.GetSize()) * reader.GetNumberOfComponents() * int(field("bitpix")) // 8
    with _open_nifti(path) as stream:
        if _size_of_rest(stream) < float(field("vox_offset")) + voxel_bytes:
            raise EOFError
    arrays, affine = _read_itk(reader)
    if int(field("sform_code")):
        sform = np.array([*(field(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], float)
        affine = _from_ras(sform, int(field("xyzt_units")))
    return arrays, affine


def _open_nifti(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if _is(path, ".gz") else path.open("rb")


def _from_ras(affine: np.ndarray, units: int) -> np.ndarray:
    affine = _RAS_TO_LPS @ affine
    affine[:3] *= _MM_PER_UNIT.get(units & 7, 1.0)
    return affine[:, [2, 1, 0, 3]]


def _read_nrrd(path: Path) -> tuple[np.ndarray, np.ndarray]:
    arrays, affine = _read_itk(_itk_reader(path, "NrrdImageIO"))
    with path.open("rb") as file:
        header = _text_header(file)
        if header.get("encoding", "").lower() in ("gz", "gzip"):  # ITK often stops short of the checksum
            with gzip.open(path.parent / header["datafile"] if "datafile" in header else file) as unpacked:
                if _size_of_rest(unpacked) != arrays.nbytes and header.get("byteskip", "0") == "0":
                    raise EOFError
    _require_placed(path, "spacedirections" in header, "space directions")
    if set(re.findall(r"\w+", header.get("spaceunits", ""))[:3]) - {"mm"}:  # which ITK ignores
        raise InputError(f"The positions in {path.name} are not in mm.", _CONVERT_AGAIN)
    return arrays, _unmirrored(affine, header["spacedirections"], header.get("space", "").lower())


def _unmirrored(affine: np.ndarray, directions: str, space: str) -> np.ndarray:
    """ITK takes RAS with time for LPS, and before SimpleITK 2.6 it turns the wrong axis of LAS."""
    stated = np.array([vector.split(",")[:3] for vector in re.findall(r"\((.*?)\)", directions)[:3]], float)
    stated *= (-1 if space.startswith("r") else 1, -1 if re.match(r"(r|l|right|left)\W?a", space) else 1, 1)
    return np.diag([*np.sign((stated[::-1].T * affine[:3, :3]).sum(axis=1)), 1]) @ affine


def _read_meta(path: Path) -> tuple[np.ndarray, np.ndarray]:
    arrays, affine = _read_itk(_itk_reader(path, "MetaImageIO"))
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
    _require_placed(path, "elementspacing" in header or "elementsize" in header, "ElementSpacing")
    return arrays, affine


def _itk_reader(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)  # left to itself, ITK knows no suffix in capitals
    reader.SetFileName(_for_itk(path))
    reader.ReadImageInformation()
    _check_size(path, reader.GetSize())
    return reader


def _read_itk(reader: sitk.ImageFileReader) -> tuple[np.ndarray, np.ndarray]:
    image = reader.Execute()
    array = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, :3]
    grid = Grid.from_steps(array.shape[-3:], (axes * image.GetSpacing()[:3])[:, ::-1], image.GetOrigin()[:3])
    return array.reshape(-1, *grid.shape), grid.affine


def _for_itk(path: Path) -> str:
    """SimpleITK ends the process on a name that it cannot encode."""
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


def _size_of_rest(stream: io.BufferedIOBase) -> int:
    """Of a gzip stream, this tests the checksum too."""
    start = stream.tell()
    return stream.seek(0, io.SEEK_END) - start


def _is(path: Path, *suffixes: str) -> bool:
    return path.name.lower().endswith(suffixes)


def _require_placed(path: Path, is_stated: object, fields: str) -> None:
    """The libraries would make up an orientation, and voxels of 1 mm."""
    if not is_stated:
        raise InputError(f"{path.name} does not say how it lies in the patient (no {fields}).", _CONVERT_AGAIN)


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) < 3:
        raise InputError(f"{path.name} is a 2-D image.", "Give a 3-D volume.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{path.name} has {math.prod(shape):,} voxels; the limit is {MAX_VOXELS:,}.",
            "Check that it is an MR image.",
        )
