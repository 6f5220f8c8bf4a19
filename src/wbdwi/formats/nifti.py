"""NIfTI, through nibabel where there is one."""

import gzip
import io
import math
from pathlib import Path

import numpy as np

from wbdwi.core.atomic import replacing
from wbdwi.core.volume import Volume
from wbdwi.formats.image_checks import check_size, has_suffix, require_placed, size_of_rest
from wbdwi.formats.itk_files import itk_reader, read_itk

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_MOST_COMPRESSION = 1032  # that gzip can reach


def write_nifti(volume: Volume, path: Path) -> None:
    """Not with ITK, which reports no failure at all, and straightens a sheared grid."""
    import nibabel

    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    image = nibabel.Nifti1Image(array.T, None, dtype=array.dtype)
    affine = _RAS_TO_LPS @ volume.grid.affine[:, [2, 1, 0, 3]]
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    with replacing(path) as temporary:
        temporary.write_bytes(
            gzip.compress(image.to_bytes(), 2, mtime=0) if has_suffix(path, ".gz") else image.to_bytes()
        )


def read_nifti(path: Path) -> tuple[np.ndarray, np.ndarray]:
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
    check_size(path, image.shape)
    require_placed(path, image.header["sform_code"] or image.header["qform_code"], "qform or sform")
    if math.prod(image.shape) > _MOST_COMPRESSION * path.stat().st_size:
        raise EOFError  # before nibabel takes the memory
    with _open_nifti(path) as stream:
        array = np.asanyarray(type(image).from_stream(stream).dataobj)
        size_of_rest(stream)  # nibabel stops short of gzip's checksum
    array = np.array(array.T, array.dtype.newbyteorder("="))  # a copy, since nibabel may have mapped the file
    return array.reshape(-1, *array.shape[-3:]), _from_ras(image.affine, int(image.header["xyzt_units"]))


def _read_nifti_with_itk(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """As nibabel would. ITK makes up what a short file lacks, and often prefers the qform to the sform."""
    reader = itk_reader(path, "NiftiImageIO")
    field = reader.GetMetaData
    require_placed(path, int(field("sform_code")) or int(field("qform_code")), "qform or sform")
    voxel_bytes = math.prod(reader.GetSize()) * reader.GetNumberOfComponents() * int(field("bitpix")) // 8
    with _open_nifti(path) as stream:
        if size_of_rest(stream) < float(field("vox_offset")) + voxel_bytes:
            raise EOFError
    arrays, affine = read_itk(reader)
    if int(field("sform_code")):
        sform = np.array([*(field(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], float)
        affine = _from_ras(sform, int(field("xyzt_units")))
    return arrays, affine


def _open_nifti(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if has_suffix(path, ".gz") else path.open("rb")


def _from_ras(affine: np.ndarray, units: int) -> np.ndarray:
    affine = _RAS_TO_LPS @ affine
    affine[:3] *= _MM_PER_UNIT.get(units & 7, 1.0)
    return affine[:, [2, 1, 0, 3]]
