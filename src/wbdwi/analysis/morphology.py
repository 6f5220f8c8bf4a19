"""Connected parts, opening and growing of voxel lists, at a cost that follows the mask's size and not the exam's."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wbdwi.core.geometry import Grid
from wbdwi.core.voxels import Voxels, counted_from

_LATER_ROWS = ((0, 1), (1, -1), (1, 0), (1, 1))  # the neighbours of a row that come after it, as (slices, rows)


def part_numbers(voxels: Voxels) -> np.ndarray:
    """For each voxel, the connected part that it is in, counted from 0. Touching at a corner connects."""
    starts, lengths = voxels.runs()
    _, rows, columns = voxels.grid.shape
    slice_, row, column = np.unravel_index(starts, voxels.grid.shape)
    # With a spare row and column, a step off the image's edge lands on nothing.
    first = (slice_ * (rows + 1) + row) * (columns + 1) + column
    last = first + lengths - 1
    here, there = [], []
    for slices_on, rows_on in _LATER_ROWS:
        step = (slices_on * (rows + 1) + rows_on) * (columns + 1)
        begin, end = last.searchsorted(first + step - 1), first.searchsorted(last + step + 1, side="right")
        here.append(np.repeat(np.arange(len(first)), end - begin))
        there.append(counted_from(begin, end - begin))
    pairs = np.concatenate(here), np.concatenate(there)
    touching = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(first), len(first)))
    return np.repeat(connected_components(touching, directed=False)[1], lengths)


def parts(voxels: Voxels) -> list[Voxels]:
    """The connected parts, the largest first."""
    return sorted((voxels[places] for places in grouped(part_numbers(voxels))), key=len, reverse=True)


def without_small_parts(voxels: Voxels, smallest_ml: float) -> Voxels:
    numbers = part_numbers(voxels)
    return voxels[(np.bincount(numbers) * voxels.grid.voxel_ml >= smallest_ml)[numbers]]


def united(pieces: Iterable[Voxels], grid: Grid) -> Voxels:
    """Of pieces that share no voxel."""
    return Voxels(np.sort(np.concatenate([np.empty(0, np.intp), *(each.indices for each in pieces)])), grid)


def grouped(numbers: np.ndarray) -> list[np.ndarray]:
    """The places that hold each number, for the numbers that occur."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(numbers) else []


def block_of(size_mm: ArrayLike, grid: Grid) -> list[int]:
    """The voxels along each axis that come nearest to that size."""
    return np.maximum(np.rint(np.divide(size_mm, grid.spacing_mm)), 1).astype(int).tolist()


class Neighbours:
    """Shape operations on subsets of one voxel list. A subset is a flag for each voxel."""

    def __init__(self, voxels: Voxels) -> None:
        _, rows, columns = voxels.grid.shape
        absent = len(voxels)
        self._after, self._before = [], []
        for stride, position, length in zip(
            (rows * columns, columns, 1), voxels.positions, voxels.grid.shape, strict=True
        ):
            after = np.where(position < length - 1, voxels.places_of(voxels.indices + stride), absent)
            before = np.full(absent + 1, absent)
            before[after] = np.arange(absent)
            self._after.append(after)
            self._before.append(before[:-1])

    def opened(self, subset: np.ndarray, block: Sequence[int]) -> np.ndarray:
        """What is covered by the blocks of this many voxels that fit inside the subset."""
        axes = np.repeat(range(3), np.subtract(block, 1))
        for axis in axes:
            subset = subset & _at(subset, self._after[axis])
        for axis in axes:
            subset = subset | _at(subset, self._before[axis])
        return subset

    def grown(self, subset: np.ndarray, steps: int, through: np.ndarray) -> np.ndarray:
        """The subset and what it reaches in so many steps across faces, over the voxels in `through`."""
        for _ in range(steps):
            touched = np.logical_or.reduce([_at(subset, places) for places in self._after + self._before])
            subset = subset | (touched & through)
        return subset


def _at(subset: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.append(subset, False).take(places)
