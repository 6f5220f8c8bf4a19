"""Filling the outlines of an RT structure."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wbdwi.core.geometry import Grid
from wbdwi.formats.masks.slices import Slice

_FLAT = 0.1  # of a slice
_ON_CENTRE = 0.02  # of a pixel


def plane_axis(contours: Sequence[np.ndarray], grid: Grid) -> int | None:
    """The axis of `grid` across which the contours were drawn; None if they are oblique to all three."""
    depths = np.max([np.ptp(grid.to_index(points), axis=0) for points in contours], axis=0)
    return next((axis for axis in range(3) if depths[axis] < _FLAT), None)


def filled(contours: Sequence[np.ndarray], grid: Grid, axis: int) -> list[Slice]:
    """A slice with the pixels of `grid` for each plane. A contour within another is a hole."""
    in_plane = [other for other in range(3) if other != axis]
    indices = list(map(grid.to_index, contours))
    every = np.concatenate(indices)[:, in_plane]
    # One pixel beyond the grid is enough to tell that a contour leaves it.
    limit = np.array(grid.shape)[in_plane] + 2
    low, high = np.clip(np.floor(every.min(axis=0)), -2, limit), np.clip(np.ceil(every.max(axis=0)), -2, limit)
    planes = defaultdict(list)
    for points in indices:
        planes[round(float(points[:, axis].mean()), 2)].append(points[:, in_plane] - low)
    shape = tuple((high - low + 1).astype(int))
    return [
        Slice(_inside(polygons, shape), grid.steps_mm[:, in_plane], grid.to_patient(np.insert(low, axis, place)))
        for place, polygons in planes.items()
    ]


def _inside(polygons: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres are enclosed. Some programs trace a mask through its outermost centres, which count."""
    starts, ends = np.concatenate(polygons), np.concatenate([np.roll(each, -1, axis=0) for each in polygons])
    is_traced = np.abs(starts - np.rint(starts)).max() < _ON_CENTRE
    if is_traced:
        starts, ends = np.rint(starts), np.rint(ends)
    lines = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((starts[:, 0] <= lines) != (ends[:, 0] <= lines))
    start, move = starts[edges], (ends - starts)[edges]
    columns = np.ceil(start[:, 1] + (rows - start[:, 0]) * move[:, 1] / move[:, 0])
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (rows, np.clip(columns, 0, shape[1]).astype(int)), 1)
    inside = crossings.cumsum(axis=1)[:, :-1] % 2 == 1
    if is_traced:
        for first, last in zip(starts, ends, strict=True):
            on_edge = np.rint(np.linspace(first, last, np.gcd(*(last - first).astype(int)) + 1)).astype(int)
            inside[tuple(np.clip(on_edge, 0, np.array(shape) - 1).T)] = True
    return inside
