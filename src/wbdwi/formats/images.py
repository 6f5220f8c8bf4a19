"""NIfTI, NRRD and MetaImage files."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.image_checks import has_suffix
from wbdwi.formats.itk_files import read_meta, read_nrrd, write_nrrd
from wbdwi.formats.nifti import read_nifti, write_nifti

NIFTI_SUFFIXES, _META_SUFFIXES = (".nii.gz", ".nii"), (".mha", ".mhd")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", *_META_SUFFIXES)


def image_stem(path: Path) -> str | None:
    """The name without its image suffix, or None if it has none."""
    name = path.name.lower()
    return next((path.name[: -len(end)] for end in IMAGE_SUFFIXES if name.endswith(end)), None)


def read_volumes(path: Path) -> list[Volume]:
    """Every 3-D volume of a file, with canonical axes."""
    read = (
        read_nifti
        if has_suffix(path, *NIFTI_SUFFIXES)
        else read_meta
        if has_suffix(path, *_META_SUFFIXES)
        else read_nrrd
    )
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
    if has_suffix(path, *NIFTI_SUFFIXES):
        write_nifti(volume, path)
    elif has_suffix(path, ".nrrd"):
        image = volume.to_sitk()
        for key, value in (fields or {}).items():
            image.SetMetaData(key, value)
        write_nrrd(image, path, compress=compress)
    else:
        raise InputError("An image is written as NRRD or NIfTI.", "End its name in .nrrd or .nii.gz.")
