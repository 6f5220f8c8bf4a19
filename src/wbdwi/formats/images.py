"""NIfTI, NRRD and MetaImage files."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

NIFTI_SUFFIXES = (".nii.gz", ".nii")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")
MAX_VOXELS = 2_000_000_000
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


def image_stem(path: Path) -> str | None:
    """The name without its image suffix, or None if it has none."""
    return next((path.name[: -len(end)] for end in IMAGE_SUFFIXES if path.name.lower().endswith(end)), None)


def read_volumes(path: Path) -> list[Volume]:
    """Every 3-D volume of a file, with canonical axes."""
    try:
        arrays, affine = _read_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_itk(path)
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error) as error:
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
    image = volume.to_sitk()
    for key, value in (fields or {}).items():
        image.SetMetaData(key, value)
    write_image(image, path, compress=compress)


def write_image(image: sitk.Image, path: Path, *, compress: bool = False) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=compress, compressionLevel=2)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written; the disk may be full or read-only") from error


def _read_nifti(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        import nibabel  # ITK refuses ordinary files whose direction cosines are rounded
    except ModuleNotFoundError:  # in Slicer, which reads only a case's masks
        return _read_itk(path)
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    try:
        image = nibabel.load(path, mmap=False)
    except (ImageFileError, HeaderDataError) as error:
        raise ValueError("not a NIfTI header") from error
    _check_size(path, image.shape)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(
            f"{path.name} does not say how it lies in the patient (no qform or sform).",
            "Convert it again from DICOM, for example with dcm2niix.",
        )
    affine = _RAS_TO_LPS @ image.affine
    affine[:3] *= _MM_PER_UNIT.get(int(image.header["xyzt_units"]) & 7, 1.0)
    array = np.asanyarray(image.dataobj)
    array = array.astype(array.dtype.newbyteorder("="), copy=False).T
    return array.reshape(-1, *array.shape[-3:]), affine[:, [2, 1, 0, 3]]


def _read_itk(path: Path) -> tuple[np.ndarray, np.ndarray]:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    _check_size(path, reader.GetSize())
    image = reader.Execute()
    array = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, :3]
    grid = Grid.from_steps(array.shape[-3:], (axes * image.GetSpacing()[:3])[:, ::-1], image.GetOrigin()[:3])
    return array.reshape(-1, *grid.shape), grid.affine


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) < 3:
        raise InputError(f"{path.name} is a 2-D image.", "Give a 3-D volume.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{path.name} has {math.prod(shape):,} voxels; the limit is {MAX_VOXELS:,}.",
            "Check that it is an MR image.",
        )
