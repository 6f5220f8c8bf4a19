"""Displacement fields, as ITK and Slicer read them."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.itk_files import write_nrrd


def write_displacement(displacement_mm: np.ndarray, grid: Grid, path: Path) -> None:
    """L, P and S are on the last axis. ITK's transform takes double precision only."""
    field = sitk.GetImageFromArray(displacement_mm.astype(np.float64), isVector=True)
    field.CopyInformation(Volume(np.zeros(grid.shape, np.uint8), grid).to_sitk())
    write_nrrd(field, path)
