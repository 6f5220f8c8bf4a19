"""Registering two people, and saying how well that went. The channels are those of `analysis.physique`."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch

from wbdwi.analysis.pyramid import Level
from wbdwi.analysis.registration.fitting import Pyramid, Stage, compared, deform, fit_affine, shifted
from wbdwi.analysis.registration.search import best_shifts_mm
from wbdwi.analysis.registration.transform import Transform, positions

_LANDMARKS = {"canal": 4, "organs": 1, "spine": 2, "girdles": 2, "thorax": 2, "limbs": 2}
_SEARCH = {"inner": 0.2, "lean": 0.4, "gas": 2, "marrow": 3, "bright": 1, "s0": 1, **_LANDMARKS}
_MASKS = {"body": 0.3, "inner": 0.3, "lean": 0.3, "gas": 1, "marrow": 2, "bright": 0.5, "s0": 1, **_LANDMARKS}
_FINE = {"water": 0.7, "marrow": 2, "bright": 0.7, "skeleton": 2, "muscle": 0.7, "organs": 1}
_TISSUES = _FINE | {"fat": 0.3, "water_detail": 0.5, "gas": 0.3, "s0": 0.8, "s0_detail": 3, "canal": 1}
_WHERE_NOTHING_ELSE_IS_SHARED = {"lean": 1.0, "inner": 0.5}  # DWI alone against Dixon alone

_AFFINE = Stage(Level(16, 48, 6), 0.1, _MASKS)
_PRE_REGISTRATION = Stage(Level(16, 36, 8), 0.1, _MASKS)
_STAGES = (
    Stage(Level(10, 20, 8), 0.05, _TISSUES),
    Stage(Level(6, 12, 5), 0.03, _TISSUES),
    Stage(Level(4, 8, 4), 0.03, _FINE),
)
_CHECK = Level(10, 20, 0)
_STARTS = 3
_LEAST_ARM_DICE = 0.4
_LEAST_OVERLAP, _LEAST_DICE, _LEAST_AGREEMENT = 0.4, 0.7, 0.55
_MOST_FOLDED, _MOST_INVERSE_ERROR_MM = 1e-4, 2.0


@dataclass(frozen=True)
class Quality:
    """Over the part of the fixed body that both exams cover."""

    overlap: float  # that part, as a share of the smaller body
    inner_dice: float  # of the masks of what lies inside the subcutaneous fat
    agreement: float  # the tissue channels' correlation within them; or the skeletons', if that is less
    folded_share: float
    inverse_error_mm: float  # there and back, on average
    arms_matched: bool

    @property
    def failure(self) -> str | None:
        """Why the registration may not be used, if it may not."""
        if self.overlap < _LEAST_OVERLAP:
            return "the exams have too little of the body in common"
        if not (self.inner_dice >= _LEAST_DICE and self.agreement >= _LEAST_AGREEMENT):
            return f"the bodies do not match (Dice {self.inner_dice:.2f}, agreement {self.agreement:.2f})"
        if not (self.folded_share <= _MOST_FOLDED and self.inverse_error_mm <= _MOST_INVERSE_ERROR_MM):
            return "the mapping cannot be inverted"
        return None


@dataclass(frozen=True, eq=False)
class BodyRegistration:
    """With the two bodies as they were matched, which may be without their arms."""

    fixed: Pyramid
    moving: Pyramid
    transform: Transform
    quality: Quality

    def mismatch(self, voxel_mm: float) -> tuple[torch.Tensor, torch.Tensor]:
        """On the fixed body's voxels of that size: the squared difference of the tissues, and where both are known."""
        stage = _usable(Stage(Level(voxel_mm, 0, 0), 0, _TISSUES), self.fixed, self.moving)
        fixed, warped, known = compared(self.fixed, self.moving, self.transform, stage)
        return (fixed - warped).square_().sum(dim=0).cpu(), known.cpu()


def register_bodies(fixed: Pyramid, moving: Pyramid) -> BodyRegistration:
    """Check `quality.failure` before using the result. If a GPU fails, the CPU does the work."""
    if fixed.device.type != "cpu":
        try:
            return _registered(fixed, moving)
        except RuntimeError as error:
            logging.getLogger(__name__).warning("Registration failed on the GPU (%s).", type(error).__name__)
        fixed, moving = (Pyramid(each.channels, ignored=each.ignored) for each in (fixed, moving))
    return _registered(fixed, moving)


def _registered(fixed: Pyramid, moving: Pyramid) -> BodyRegistration:
    armless = replace(fixed, ignored="arms"), replace(moving, ignored="arms")
    shifts_mm = best_shifts_mm(*armless, _SEARCH, _AFFINE.level.voxel_mm)[:_STARTS]
    starts = [fit_affine(*armless, shifted(fixed.grid, shift_mm), _AFFINE) for shift_mm in shifts_mm]
    start = max((deform(*armless, each, [_PRE_REGISTRATION]) for each in starts), key=lambda at: _merit(*armless, at))
    arms_matched = _dice(fixed, moving, start, "arms") >= _LEAST_ARM_DICE
    fixed, moving = (fixed, moving) if arms_matched else armless
    transform = deform(fixed, moving, start, [_usable(stage, fixed, moving) for stage in _STAGES])
    return BodyRegistration(fixed, moving, transform, _quality(fixed, moving, transform, arms_matched))


def _usable(stage: Stage, fixed: Pyramid, moving: Pyramid) -> Stage:
    return stage if fixed.shared(moving, stage.weights) else replace(stage, weights=_WHERE_NOTHING_ELSE_IS_SHARED)


def _merit(fixed: Pyramid, moving: Pyramid, transform: Transform) -> float:
    ours, theirs, known = compared(fixed, moving, transform, replace(_AFFINE, weights=_SEARCH))
    known = known * fixed.at("inner", _AFFINE.level.voxel_mm)
    return _correlation(ours, theirs, known) * float(known.sum()) ** 0.15  # small overlaps agree by chance


def _quality(fixed: Pyramid, moving: Pyramid, transform: Transform, arms_matched: bool) -> Quality:
    agreements = []
    for weights in filter(None, (_TISSUES, fixed.shared(moving, {"skeleton": 1}))):
        ours, theirs, known = compared(fixed, moving, transform, _usable(Stage(_CHECK, 0, weights), fixed, moving))
        shared = known * fixed.at("inner", _CHECK.voxel_mm)
        agreements.append(_correlation(ours, theirs, shared))
    grid = fixed.grid_at(_CHECK.voxel_mm)
    smaller_ml = min(each.channels["inner"].array.sum() * each.grid.voxel_ml for each in (fixed, moving))
    points = positions(grid)[shared.cpu() > 0.5][::7]
    errors_mm = (transform.to_fixed(transform.to_moving(points)) - points).norm(dim=-1)
    return Quality(
        overlap=round(min(float(shared.sum() * grid.voxel_ml / smaller_ml), 1), 3),
        inner_dice=round(_dice(fixed, moving, transform, "inner"), 3),
        agreement=round(min(agreements), 3),
        folded_share=float(np.mean(transform.volume_ratio(fixed.grid.with_spacing(6)).array <= 0)),
        inverse_error_mm=round(float(errors_mm.sum()) / max(len(points), 1), 3),
        arms_matched=arms_matched,
    )


def _dice(fixed: Pyramid, moving: Pyramid, transform: Transform, name: str) -> float:
    ours, theirs, known = compared(fixed, moving, transform, Stage(_CHECK, 0, {name: 1}))
    return float((2 * ours.minimum(theirs) * known).sum() / ((ours + theirs) * known).sum().clamp(min=1e-6))


def _correlation(ours: torch.Tensor, theirs: torch.Tensor, weight: torch.Tensor) -> float:
    share = weight.ravel() / weight.sum().clamp(min=1e-6)
    first, second = ((each.flatten(1) - (each.flatten(1) @ share)[:, None]) * share.sqrt() for each in (ours, theirs))
    return float((first * second).sum() / (first.norm() * second.norm()).clamp(min=1e-12))
