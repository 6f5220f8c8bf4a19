"""A mapping between two images, and sampling images through it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import grid_sample

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

_INVERTED_WITHIN_MM = 0.02
_MOST_INVERSION_STEPS = 300
_SLAB_VOXELS = 2_000_000


@dataclass(frozen=True, eq=False)
class Transform:
    """Takes a position in the fixed image to the same anatomy in the moving one: first displaced, then the affine."""

    knots: Grid
    displacement_mm: torch.Tensor  # L, P and S at each knot; linear between them, and constant beyond
    affine: np.ndarray

    def to_moving(self, positions_mm: torch.Tensor) -> torch.Tensor:
        return transformed(self._displaced(positions_mm), self.affine)

    def to_fixed(self, positions_mm: torch.Tensor) -> torch.Tensor:
        goal = transformed(positions_mm, np.linalg.inv(self.affine)).reshape(-1, 3)
        found, active = goal.clone(), torch.arange(len(goal))
        for step in range(_MOST_INVERSION_STEPS):
            miss = goal[active] - self._displaced(found[active])
            found[active] += miss * (0.8 if step < 8 else 0.35)  # short steps converge where tissue is stretched
            if not len(active := active[miss.abs().amax(dim=1) > _INVERTED_WITHIN_MM]):
                break
        return found.view(positions_mm.shape)

    def inverse(self, moving: Grid) -> Transform:
        """From the moving image, whose grid this is, to the fixed one."""
        knots, affine = knots_over(moving, self.knots.spacing_mm.min()), np.linalg.inv(self.affine)
        start = positions(knots)
        return Transform(knots, (transformed(self.to_fixed(start), self.affine) - start).movedim(-1, 0), affine)

    def on(self, grid: Grid) -> torch.Tensor:
        """Where each of the grid's voxels goes."""
        if not np.allclose(grid.axes, self.knots.axes, atol=1e-6):
            return self.to_moving(positions(grid))
        displacement = along_axes(interpolation(self.knots, grid), self.displacement_mm)
        return transformed(positions(grid).add_(displacement.movedim(0, -1)), self.affine)

    def pulled(self, moving: Volume, grid: Grid, *, nearest: bool = False, fill: float = np.nan) -> Volume:
        """The moving image on a grid of the fixed one, with `fill` where it does not reach."""
        return self.pulled_together([moving], grid, nearest=nearest, fill=fill)[0]

    def pulled_together(
        self, moving: list[Volume], grid: Grid, *, nearest: bool = False, fill: float = np.nan
    ) -> list[Volume]:
        """As `pulled`, for images on one grid."""
        channels = torch.from_numpy(np.stack([each.array for each in moving], dtype=np.float32))
        source, result = moving[0].grid, torch.empty(len(moving), *grid.shape)
        thickness = max(_SLAB_VOXELS // (grid.shape[1] * grid.shape[2]), 1)
        for start in range(0, grid.shape[0], thickness):
            slab = result[:, start : start + thickness]
            at = transformed(self.on(grid.window((start, 0, 0), slab.shape[1:])), unit_box(source))
            slab[:] = sample_box(channels, at, nearest=nearest).masked_fill_(~is_in_box(at), fill)
        return [Volume(each.numpy(), grid) for each in result]

    def volume_ratio(self, grid: Grid) -> Volume:
        """The Jacobian's determinant: the moving image's volume for each of the fixed one's. At or below 0, a fold."""
        moved = self.on(grid.window((-1, -1, -1), np.add(grid.shape, 2).tolist())).movedim(-1, 0).contiguous()
        inner = [slice(1, -1)] * 3
        columns = []
        for axis in range(3):
            after, before = ([*inner[:axis], part, *inner[axis + 1 :]] for part in (slice(2, None), slice(-2)))
            columns.append(moved[:, *after] - moved[:, *before])
        return Volume((determinant(*columns) / (8 * np.linalg.det(grid.steps_mm))).numpy(), grid)

    def _displaced(self, positions_mm: torch.Tensor) -> torch.Tensor:
        return positions_mm + sample(self.displacement_mm, self.knots, positions_mm).movedim(0, -1)


def knots_over(grid: Grid, knot_mm: float) -> Grid:
    """With the outermost knots on the grid's outer faces."""
    cells = np.maximum(np.rint(grid.size_mm / knot_mm), 1).astype(int)
    return Grid.centred((cells + 1).tolist(), grid.size_mm / cells, grid.centre_mm, grid.axes)


def interpolation(source: Grid, target: Grid) -> list[torch.Tensor]:
    """For each axis of two parallel grids, the matrix that interpolates linearly from one to the other."""
    first, ratios = source.to_index(target.origin_mm), target.spacing_mm / source.spacing_mm
    return [
        (1 - ((start + ratio * torch.arange(count)).clamp(0, known - 1)[:, None] - torch.arange(known)).abs()).relu()
        for start, ratio, count, known in zip(first.tolist(), ratios.tolist(), target.shape, source.shape, strict=True)
    ]


def along_axes(matrices: list[torch.Tensor], channels: torch.Tensor) -> torch.Tensor:
    """Each of the last three axes multiplied by its own matrix. The long axis goes when there is least to do."""
    slices, rows, columns = (each.to(channels.device) for each in matrices)

    def across_slices(values: torch.Tensor) -> torch.Tensor:
        return (slices @ values.flatten(-2)).unflatten(-1, values.shape[-2:])

    if slices.shape[0] > slices.shape[1]:
        return rows @ across_slices(channels) @ columns.T
    return across_slices(rows @ (channels @ columns.T))


def determinant(first: torch.Tensor, second: torch.Tensor, third: torch.Tensor) -> torch.Tensor:
    """Of three columns, each with its components on the first axis."""
    total = torch.zeros_like(first[0])
    for one, other, last in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        total.addcmul_(first[one], (second[other] * third[last]).addcmul_(second[last], third[other], value=-1))
    return total


def positions(grid: Grid) -> torch.Tensor:
    """Each voxel's position, on the last axis."""
    steps = torch.tensor(grid.affine[:3].T, dtype=torch.float32)
    slices, rows, columns = (
        torch.arange(count)[:, None] * step for count, step in zip(grid.shape, steps, strict=False)
    )
    return (slices + steps[3])[:, None, None] + (rows[:, None] + columns)


def transformed(points: torch.Tensor, affine: np.ndarray) -> torch.Tensor:
    matrix = torch.tensor(affine[:3].T, dtype=torch.float32, device=points.device)
    return torch.addmm(matrix[3], points.reshape(-1, 3), matrix[:3]).view(points.shape)


def sample(channels: torch.Tensor, grid: Grid, positions_mm: torch.Tensor) -> torch.Tensor:
    """Linear interpolation of channels on `grid`; beyond it, the nearest edge."""
    return sample_box(channels, transformed(positions_mm, unit_box(grid)))


def is_inside(grid: Grid, positions_mm: torch.Tensor) -> torch.Tensor:
    return is_in_box(transformed(positions_mm, unit_box(grid)))


def unit_box(grid: Grid) -> np.ndarray:
    """The affine to positions as `grid_sample` takes them: −1 to 1 across the grid, last array axis first."""
    shape = np.array(grid.shape)[:, None]
    to_box = 2 * np.linalg.inv(grid.affine)[:3] / shape
    to_box[:, 3:] += 1 / shape - 1
    return np.vstack([to_box[::-1], (0, 0, 0, 1)])


def is_in_box(at: torch.Tensor) -> torch.Tensor:
    within = at.abs() <= 1
    return within[..., 0] & within[..., 1] & within[..., 2]


def sample_box(channels: torch.Tensor, at: torch.Tensor, *, nearest: bool = False) -> torch.Tensor:
    """On the CPU torch gives one thread to each item of a batch, so the points are dealt out as a batch."""
    points, shares = at.reshape(-1, 3), torch.get_num_threads()
    dealt = torch.cat([points, points.new_zeros(-len(points) % shares, 3)]) if len(points) % shares else points
    values = grid_sample(
        channels.expand(shares, *channels.shape),
        dealt.view(shares, 1, 1, -1, 3),
        mode="nearest" if nearest else "bilinear",
        padding_mode="border",
        align_corners=False,
    )
    return values.transpose(0, 1).flatten(1)[:, : len(points)].unflatten(1, at.shape[:-1])
