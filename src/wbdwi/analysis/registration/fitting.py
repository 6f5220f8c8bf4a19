"""Fitting a transform by Gauss-Newton steps on the squared difference of several channels, from coarse to fine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn.functional import pad

from wbdwi.analysis.pyramid import Level, coarsened
from wbdwi.analysis.registration.elastic import PAIRS, Springs, least_volume_ratio, smoothed, unfolded, yielded
from wbdwi.analysis.registration.transform import (
    Transform,
    along_axes,
    interpolation,
    is_in_box,
    knots_over,
    positions,
    sample_box,
    transformed,
    unit_box,
)
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

KNOWN, STIFFNESS = "known", "stiffness"
"""Optional channels that are not matched: how far each voxel counts, and how stiff its tissue is."""
_BLUR_VOXELS = 0.4
_SOLVER_STEPS = 10
_TIGHT_RATIO = 0.3  # of volume, below which tissue stiffens
_DAMPING = 0.05


@dataclass(frozen=True)
class Stage:
    level: Level
    stiffness: float
    weights: Mapping[str, float]  # of the channels; those that either image lacks are left out


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Named channels on one grid, from 0 to about 1. Their coarser forms are kept for the next registration."""

    channels: Mapping[str, Volume]
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    ignored: str | None = None  # a channel that marks what is not to be matched
    _kept: dict[tuple[str, float], torch.Tensor] = field(default_factory=dict)

    @property
    def grid(self) -> Grid:
        return next(iter(self.channels.values())).grid

    def shared(self, other: Pyramid, weights: Mapping[str, float]) -> dict[str, float]:
        return {
            name: each for name, each in weights.items() if each and name in self.channels and name in other.channels
        }

    def grid_at(self, voxel_mm: float) -> Grid:
        return self.grid.with_spacing(np.maximum(self.grid.spacing_mm, voxel_mm))

    def known(self, voxel_mm: float) -> list[torch.Tensor]:
        """How far each voxel counts; nothing if all do in full."""
        shares = [self.at(KNOWN, voxel_mm)] if KNOWN in self.channels else []
        shares += [(1 - self.at(self.ignored, voxel_mm)).relu()] if self.ignored else []
        share = torch.stack(shares).prod(dim=0) if shares else torch.ones(1)
        return [share] if share.min() < 0.99 else []

    def at(self, name: str, voxel_mm: float) -> torch.Tensor:
        if (name, voxel_mm) not in self._kept:
            coarse = coarsened([self.channels[name]], self.grid_at(voxel_mm).spacing_mm, _BLUR_VOXELS)[1][0]
            self._kept[name, voxel_mm] = torch.from_numpy(coarse).to(self.device)
        return self._kept[name, voxel_mm]


def shifted(fixed: Grid, shift_mm: np.ndarray) -> Transform:
    affine = np.eye(4)
    affine[:3, 3] = shift_mm
    knots = knots_over(fixed, np.inf)
    return Transform(knots, torch.zeros(3, *knots.shape), affine)


def fit_affine(fixed: Pyramid, moving: Pyramid, start: Transform, stage: Stage) -> Transform:
    """`start` has no displacement. The stage's stiffness resists scaling and shear."""
    match = _Match(fixed, moving, stage)
    knots = knots_over(fixed.grid, stage.level.knot_mm)
    centre, axes, affine = knots.centre_mm, knots.axes, start.affine
    basis = np.c_[(positions(knots).numpy().reshape(-1, 3) - centre) @ axes, np.ones(np.prod(knots.shape))]
    products = (basis[:, :, None] * basis[:, None]).reshape(-1, 16) / len(basis)
    resistance = np.tile([stage.stiffness] * 3 + [1e-9], 3)
    for _ in range(stage.level.steps):
        force, curvature = (each.flatten(1).cpu().numpy() for each in match.linearised(knots, None, affine))
        hessian = np.empty((3, 4, 3, 4))
        for (one, other), block in zip(PAIRS, curvature @ products, strict=True):
            hessian[one, :, other] = hessian[other, :, one] = block.reshape(4, 4)
        strain = np.c_[axes.T @ affine[:3, :3] @ axes - np.eye(3), np.zeros(3)].ravel()
        pull = (force @ basis).ravel() / len(basis) - resistance * strain
        change = axes @ np.linalg.solve(hessian.reshape(12, 12) + np.diag(resistance), pull).reshape(3, 4)
        linear = change[:, :3] @ axes.T
        affine = affine @ np.block([[np.eye(3) + linear, (change[:, 3] - linear @ centre)[:, None]], [np.eye(4)[3:]]])
    return Transform(start.knots, start.displacement_mm, affine)


def deform(fixed: Pyramid, moving: Pyramid, start: Transform, stages: Sequence[Stage]) -> Transform:
    """Goes on from `start`. The result does not fold."""
    knots, displacement = start.knots, _along_knots(start, fixed.device)
    for stage in stages:
        knots, earlier = knots_over(fixed.grid, stage.level.knot_mm), knots
        displacement = along_axes(interpolation(earlier, knots), displacement)
        displacement = _relaxed(_Match(fixed, moving, stage), knots, displacement, start.affine, stage)
    displacement = unfolded(displacement, knots.spacing_mm.tolist())
    return Transform(knots, torch.tensordot(_axes(knots, fixed.device), displacement, 1).cpu(), start.affine)


def compared(
    fixed: Pyramid, moving: Pyramid, transform: Transform, stage: Stage
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """On the stage's voxels of the fixed image: its weighted channels, the moving image's, and how far each counts."""
    match = _Match(fixed, moving, stage)
    return match.fixed, *match.warped(transform.knots, _along_knots(transform, fixed.device), transform.affine)


def _relaxed(match: _Match, knots: Grid, displacement: torch.Tensor, affine: np.ndarray, stage: Stage) -> torch.Tensor:
    spacing_mm = knots.spacing_mm.tolist()
    stiffness = match.tissue_stiffness(knots) * stage.stiffness
    for _ in range(stage.level.steps):
        # Tissue stiffens as it is squeezed, so that it stops short of folding.
        squeeze = (1 - least_volume_ratio(displacement, spacing_mm, quick=True) / _TIGHT_RATIO).clamp_(0, 2)
        stiffness *= smoothed(squeeze[None])[0].add_(1)
        springs = Springs(stiffness, spacing_mm)
        force, curvature = match.linearised(knots, displacement, affine)
        curvature[:3] += _DAMPING * stage.stiffness / stage.level.knot_mm**2
        displacement = displacement + yielded(force - springs.pull(displacement), curvature, springs, _SOLVER_STEPS)
    return displacement


class _Match:
    """Two images at one stage."""

    def __init__(self, fixed: Pyramid, moving: Pyramid, stage: Stage) -> None:
        voxel_mm, self._pyramid = stage.level.voxel_mm, fixed
        self._voxel_mm, self.grid = voxel_mm, fixed.grid_at(voxel_mm)
        shared = fixed.shared(moving, stage.weights)
        self.fixed, self._moving = (
            torch.stack([image.at(name, voxel_mm) * weight**0.5 for name, weight in shared.items()])
            for image in (fixed, moving)
        )
        self._moving, self._known = torch.stack([*self._moving, *moving.known(voxel_mm)]), fixed.known(voxel_mm)
        self._to_box = unit_box(moving.grid)

    def tissue_stiffness(self, knots: Grid) -> torch.Tensor:
        if STIFFNESS not in self._pyramid.channels:
            return torch.ones(knots.shape, device=self.fixed.device)
        means = [each.T / each.sum(dim=0)[:, None].clamp(min=1e-6) for each in interpolation(knots, self.grid)]
        return along_axes(means, self._pyramid.at(STIFFNESS, self._voxel_mm)).clamp_(min=0.05)

    def warped(
        self, knots: Grid, displacement: torch.Tensor | None, affine: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The moving channels on the fixed voxels, and how far each voxel counts."""
        at_mm = positions(knots).to(self.fixed.device)
        if displacement is not None:
            at_mm += displacement.movedim(0, -1) @ _axes(knots, at_mm.device).T
        at = along_axes(interpolation(knots, self.grid), transformed(at_mm, self._to_box @ affine).movedim(-1, 0))
        warped, known = sample_box(self._moving, at.movedim(0, -1)).tensor_split([len(self.fixed)])
        weight = is_in_box(at.movedim(0, -1)).float()
        for each in (*known, *self._known):
            weight *= each
        return warped, weight

    def linearised(
        self, knots: Grid, displacement: torch.Tensor | None, affine: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """At each knot and along its axes: the force towards a better match, and the cost's curvature, as `PAIRS`."""
        warped, weight = self.warped(knots, displacement, affine)
        sums = warped.new_zeros(9, *self.grid.shape)
        for one, other in zip(self.fixed, warped, strict=True):
            difference, both = one - other, pad((one + other)[None], (1,) * 6, mode="replicate")[0]
            slopes = (
                both[2:, 1:-1, 1:-1] - both[:-2, 1:-1, 1:-1],
                both[1:-1, 2:, 1:-1] - both[1:-1, :-2, 1:-1],
                both[1:-1, 1:-1, 2:] - both[1:-1, 1:-1, :-2],
            )
            for total, slope in zip(sums, slopes, strict=False):
                total.addcmul_(difference, slope)
            for total, (first, second) in zip(sums[3:], PAIRS, strict=True):
                total.addcmul_(slopes[first], slopes[second])
        per_mm = 1 / (4 * self.grid.spacing_mm)
        units = np.array([*per_mm, *(per_mm[first] * per_mm[second] for first, second in PAIRS)])
        pooled = along_axes([each.T for each in interpolation(knots, self.grid)], sums.mul_(weight))
        pooled *= pooled.new_tensor(units * self.grid.voxel_ml / knots.voxel_ml).view(-1, 1, 1, 1)
        return pooled[:3], pooled[3:]


def _axes(knots: Grid, device: torch.device) -> torch.Tensor:
    return torch.tensor(knots.axes, dtype=torch.float32, device=device)


def _along_knots(transform: Transform, device: torch.device) -> torch.Tensor:
    return torch.tensordot(_axes(transform.knots, device).inverse(), transform.displacement_mm.to(device), 1)
