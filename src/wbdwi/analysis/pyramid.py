"""The coarse-to-fine levels on which images are matched, by registration and by distortion correction alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.sparse import csr_array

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
    slices, rows, columns = (
        ndimage.gaussian_filter(each, (blur_voxels, 0)) for each in map(_averages, grid.shape, fine.shape)
    )
    along_body = csr_array(slices)  # dense, it would cost the square of the body's length
    pooled = np.empty((len(channels), *grid.shape), np.float32)
    for result, channel in zip(pooled, channels, strict=True):
        planes = channel.array.astype(np.float32, copy=False)
        if blur_voxels or grid.shape[1:] != fine.shape[1:]:
            planes = rows @ (planes.reshape(-1, fine.shape[2]) @ columns.T).reshape(*fine.shape[:2], -1)
        result[:] = (along_body @ planes.reshape(len(planes), -1)).reshape(grid.shape)
    return grid, pooled


def along_axes(matrices: Sequence[np.ndarray], array: np.ndarray) -> np.ndarray:
    """Each axis multiplied by its own matrix."""
    for matrix in matrices:
        array = np.tensordot(array, matrix, (0, 1))
    return array


def _averages(count: int, fine_count: int) -> np.ndarray:
    """A row for each coarse voxel, with the share that each fine voxel has in it."""
    covered = np.clip(np.linspace(0, fine_count, count + 1)[:, None] - np.arange(fine_count), 0, 1)
    return (np.diff(covered, axis=0) * count / fine_count).astype(np.float32)
