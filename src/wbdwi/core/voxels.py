"""Masks as lists of voxels. Bone and lesions fill a few per cent of an exam, so lists keep up with a slider."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wbdwi.core.errors import GeometryError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Voxels:
    indices: np.ndarray  # into the flattened array: ascending, each once
    grid: Grid

    @classmethod
    def none(cls, grid: Grid) -> Voxels:
        return cls(np.empty(0, np.intp), grid)

    @classmethod
    def of(cls, mask: Volume) -> Voxels:
        return cls(np.flatnonzero(mask.array), mask.grid)

    @classmethod
    def in_box(cls, inside: np.ndarray, start: np.ndarray, grid: Grid) -> Voxels:
        """From a mask of the part of `grid` that begins at the index `start`. What lies beyond the grid is dropped."""
        positions = np.stack(np.unravel_index(np.flatnonzero(inside), inside.shape)) + np.reshape(start, (3, 1))
        on_grid = ((positions >= 0) & (positions < np.reshape(grid.shape, (3, 1)))).all(axis=0)
        return cls(np.ravel_multi_index(tuple(positions[:, on_grid]), grid.shape), grid)

    @classmethod
    def from_runs(cls, starts: np.ndarray, lengths: np.ndarray, grid: Grid) -> Voxels:
        return cls(counted_from(starts, lengths), grid)

    def __len__(self) -> int:
        return len(self.indices)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Voxels) and (self is other or np.array_equal(self.indices, other.indices))

    def __getitem__(self, chosen: np.ndarray) -> Voxels:
        """Those chosen by a flag for each voxel, or by ascending places in the list."""
        return Voxels(self.indices[chosen], self.grid)

    def __or__(self, other: Voxels) -> Voxels:
        extra = (other - self).indices
        if not len(extra):
            return self
        return Voxels(np.insert(self.indices, self.indices.searchsorted(extra), extra), self.grid)

    def __sub__(self, other: Voxels) -> Voxels:
        self._require_grid(other.grid)
        if not (self and other):
            return self
        if len(self) <= len(other):
            return self[other.places_of(self.indices) == len(other)]
        kept = np.ones(len(self) + 1, bool)
        kept[self.places_of(other.indices)] = False
        return self[kept[:-1]]

    @property
    def volume_ml(self) -> float:
        return len(self) * self.grid.voxel_ml

    @cached_property
    def positions(self) -> np.ndarray:
        """Array indices, a row for each axis."""
        return np.array(np.unravel_index(self.indices, self.grid.shape), np.int32)

    def places_of(self, indices: np.ndarray) -> np.ndarray:
        """Where each stands in the list; the list's length for those that are not in it."""
        if not self:
            return np.zeros_like(indices)
        places = self.indices.searchsorted(indices)
        return np.where(self.indices.take(places, mode="clip") == indices, places, len(self))

    def among(self, other: Voxels) -> np.ndarray:
        """A flag for each voxel: whether `other` has it too."""
        self._require_grid(other.grid)
        return other.places_of(self.indices) < len(other)

    def values(self, image: Volume) -> np.ndarray:
        self._require_grid(image.grid)
        return image.array.take(self.indices)

    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and length of each unbroken stretch within a row."""
        begins = np.flatnonzero((np.diff(self.indices, prepend=-2) != 1) | (self.indices % self.grid.shape[2] == 0))
        return self.indices[begins], np.diff(begins, append=len(self))

    def mask(self) -> Volume:
        array = np.zeros(self.grid.shape, bool)
        array.put(self.indices, True)
        return Volume(array, self.grid)

    def _require_grid(self, grid: Grid) -> None:
        if grid is not self.grid and not grid.matches(self.grid):
            raise GeometryError(f"A mask on {self.grid} was combined with an image on {grid}.")


def counted_from(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """start, start + 1, … for each start and length, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
