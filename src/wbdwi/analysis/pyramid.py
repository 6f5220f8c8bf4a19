"""The coarse-to-fine levels on which images are matched, by registration and by distortion correction alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid


@dataclass(frozen=True)
class Level:
    voxel_mm: float
    knot_mm: float  # of the field that is fitted
    steps: int


def coarsened(channels: Sequence[Volume], voxel_mm: ArrayLike, blur_voxels: float = 0.6) -> tuple[Grid, np.ndarray]:
    fine = common_grid(*channels)
    grid = fine.with_spacing(voxel_mm)
    averages = [ndimage.gaussian_filter(each, (blur_voxels, 0)) for each in map(_averages, grid.shape, fine.shape)]
    return grid, np.stack([along_axes(averages, each.array.astype(np.float32, copy=False)) for each in channels])


def along_axes(matrices: Sequence[np.ndarray], array: np.ndarray) -> np.ndarray:
    """Each axis multiplied by its own matrix."""
    for matrix in matrices:
        array = np.tensordot(array, matrix, (0, 1))
    return array


def _averages(count: int, fine_count: int) -> np.ndarray:
    """A row for each coarse voxel, with the share that each fine voxel has in it."""
    covered = np.clip(np.linspace(0, fine_count, count + 1)[:, None] - np.arange(fine_count), 0, 1)
    return (np.diff(covered, axis=0) * count / fine_count).astype(np.float32)
