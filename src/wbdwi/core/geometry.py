"""Where voxels are in the patient.

Positions are LPS millimetres. A grid's affine takes an array index, in the array's own axis order, to a position.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from wbdwi.core.errors import InputError

AXIAL = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
"""The canonical axis directions, as columns: axis 0 runs to the head, axis 1 to the back, axis 2 to the left."""

SAME_POSITION_MM = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    def __post_init__(self) -> None:
        affine = np.array(self.affine, dtype=np.float64)
        affine.flags.writeable = False
        object.__setattr__(self, "affine", affine)
        object.__setattr__(self, "shape", tuple(int(length) for length in self.shape))
        if len(self.shape) != 3 or min(self.shape) < 1 or not np.isfinite(affine).all() or self.voxel_ml < 1e-9:
            raise InputError(
                f"An image of shape {self.shape} has no valid 3-D geometry.", "Export it again from its source."
            )

    @classmethod
    def from_steps(cls, shape: Sequence[int], steps_mm: ArrayLike, origin_mm: ArrayLike) -> Grid:
        """`steps_mm` has a column for each array axis: the move from one voxel to the next."""
        affine = np.eye(4)
        affine[:3, :3] = steps_mm
        affine[:3, 3] = origin_mm
        return cls(tuple(shape), affine)

    @classmethod
    def centred(
        cls, shape: Sequence[int], spacing_mm: ArrayLike, centre_mm: ArrayLike = (0, 0, 0), axes: np.ndarray = AXIAL
    ) -> Grid:
        steps = axes * np.asarray(spacing_mm)
        return cls.from_steps(shape, steps, np.asarray(centre_mm) - steps @ ((np.array(shape) - 1) / 2))

    @property
    def steps_mm(self) -> np.ndarray:
        return self.affine[:3, :3]

    @property
    def origin_mm(self) -> np.ndarray:
        return self.affine[:3, 3]

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.steps_mm, axis=0)

    @property
    def axes(self) -> np.ndarray:
        return self.steps_mm / self.spacing_mm

    @property
    def size_mm(self) -> np.ndarray:
        return self.spacing_mm * self.shape

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / 1000

    @property
    def centre_mm(self) -> np.ndarray:
        return self.to_patient((np.array(self.shape) - 1) / 2)

    def slice_height_mm(self, index: int) -> float:
        """The S coordinate of a slice's centre."""
        return float(self.to_patient((index, *((np.array(self.shape[1:]) - 1) / 2)))[2])

    def corners_mm(self, margin_voxels: float = 0.0) -> np.ndarray:
        """The eight corner voxels' centres; with a margin of 0.5, their outer corners."""
        return self.to_patient(list(product(*[(-margin_voxels, n - 1 + margin_voxels) for n in self.shape])))

    def to_patient(self, index: ArrayLike) -> np.ndarray:
        return np.asarray(index) @ self.steps_mm.T + self.origin_mm

    def to_index(self, position_mm: ArrayLike) -> np.ndarray:
        return (np.asarray(position_mm) - self.origin_mm) @ np.linalg.inv(self.steps_mm).T

    def matches(self, other: Grid, tolerance_mm: float = SAME_POSITION_MM) -> bool:
        return self.shape == other.shape and np.abs(self.corners_mm(0.5) - other.corners_mm(0.5)).max() <= tolerance_mm

    def window(self, start: ArrayLike, shape: Sequence[int]) -> Grid:
        """A part of this lattice, which may reach beyond this grid."""
        return Grid.from_steps(shape, self.steps_mm, self.to_patient(start))

    def with_spacing(self, spacing_mm: ArrayLike) -> Grid:
        """The same box, cut into voxels as near to `spacing_mm` as fit it exactly."""
        shape = np.maximum(np.rint(self.size_mm / spacing_mm), 1).astype(int)
        return Grid.centred(shape.tolist(), self.size_mm / shape, self.centre_mm, self.axes)

    def canonical_order(self) -> tuple[tuple[int, ...], tuple[bool, ...]]:
        """The transposition, and then the flips, that bring the axes nearest to `AXIAL`."""
        cosines = AXIAL.T @ self.axes
        order = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return order, tuple(bool(cosines[axis, source] < 0) for axis, source in enumerate(order))

    def canonical(self) -> Grid:
        order, flips = self.canonical_order()
        shape, steps = np.array(self.shape)[list(order)], self.steps_mm[:, order]
        origin = self.origin_mm + steps @ ((shape - 1) * flips)
        return Grid.from_steps(shape.tolist(), steps * np.where(flips, -1, 1), origin)

    def __str__(self) -> str:
        shape = "×".join(str(length) for length in self.shape[::-1])
        spacing = "×".join(f"{step:.4g}" for step in self.spacing_mm[::-1])
        origin = ", ".join(f"{value:.1f}" for value in self.origin_mm)
        return f"{shape} voxels of {spacing} mm from ({origin})"
