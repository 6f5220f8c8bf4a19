"""Voxels together with their grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from wbdwi.core.errors import GeometryError
from wbdwi.core.geometry import Grid


@dataclass(frozen=True, eq=False)
class Volume:
    array: np.ndarray
    grid: Grid

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise GeometryError(f"An array of shape {self.array.shape} does not fit a grid of {self.grid.shape}.")

    def with_array(self, array: np.ndarray) -> Volume:
        return Volume(array, self.grid)

    def canonical(self) -> Volume:
        """The same voxels, transposed and flipped so that the axes run head-, back- and leftwards."""
        order, flips = self.grid.canonical_order()
        array = self.array.transpose(order)[tuple(slice(None, None, -1 if flip else 1) for flip in flips)]
        return Volume(np.ascontiguousarray(array), self.grid.canonical())

    def resampled(self, grid: Grid, *, nearest: bool = False, fill: float = 0.0) -> Volume:
        """This image on another grid. Whole numbers and masks always take the nearest voxel."""
        if self.grid.matches(grid):
            return Volume(self.array, grid)
        start = np.rint(self.grid.to_index(grid.origin_mm)).astype(int)
        if self.grid.window(start, grid.shape).matches(grid):
            return Volume(_shifted(self.array, start, grid.shape, fill), grid)
        linear = not nearest and self.array.dtype.kind == "f"
        image = sitk.Resample(
            self.to_sitk(),
            grid.shape[::-1],
            sitk.Transform(),
            sitk.sitkLinear if linear else sitk.sitkNearestNeighbor,
            *_itk_geometry(grid),
            float(fill),
        )
        return Volume(sitk.GetArrayFromImage(image).astype(self.array.dtype, copy=False), grid)

    def to_sitk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        origin, spacing, direction = _itk_geometry(self.grid)
        image.SetOrigin(origin)
        image.SetSpacing(spacing)
        image.SetDirection(direction)
        return image


def common_grid(first: Volume, *others: Volume) -> Grid:
    for other in others:
        if not first.grid.matches(other.grid):
            raise GeometryError(f"Images on different grids were combined: {first.grid}, and {other.grid}.")
    return first.grid


def bounding_box(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """The slices that hold every true voxel; empty slices if there is none."""
    box = []
    for axis in range(mask.ndim):
        used = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        box.append(slice(max(int(used[0]) - margin, 0), int(used[-1]) + 1 + margin) if used.size else slice(0, 0))
    return tuple(box)


def _itk_geometry(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    return grid.origin_mm.tolist(), grid.spacing_mm[::-1].tolist(), grid.axes[:, ::-1].ravel().tolist()


def _shifted(array: np.ndarray, start: np.ndarray, shape: tuple[int, ...], fill: float) -> np.ndarray:
    result = np.full(shape, fill, array.dtype)
    low, high = np.maximum(start, 0), np.minimum(start + shape, array.shape)
    if (high > low).all():
        result[tuple(map(slice, low - start, high - start))] = array[tuple(map(slice, low, high))]
    return result
