"""Registering two visits of one patient, wherever the table stood and whatever each covers."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage

from wbdwi.analysis.pyramid import Level, coarsened
from wbdwi.analysis.registration.fitting import Pyramid, Stage, deform, fit_affine, shifted
from wbdwi.analysis.registration.search import best_shifts_mm
from wbdwi.analysis.visit import Crossing, Pair, Visit
from wbdwi.core.volume import Volume

_WEIGHTS = {"bone": 1.0, "soft": 1.0}
_STIFFNESS = 0.3  # one person, who bends but does not change shape
_STAGES = [Stage(level, _STIFFNESS, _WEIGHTS) for level in (Level(14, 70, 8), Level(8, 40, 6), Level(5.5, 32, 4))]
_WORKING_MM, _SEARCH_MM = 4.0, 12.0


def align(baseline: Visit, follow_up: Visit) -> Pair:
    fixed, moving = _channels(baseline), _channels(follow_up)
    start = shifted(fixed.grid, best_shifts_mm(fixed, moving, _WEIGHTS, _SEARCH_MM)[0])
    found = deform(fixed, moving, fit_affine(fixed, moving, start, _STAGES[0]), _STAGES)
    forward = Crossing(baseline, follow_up, _on_rows(found.to_moving))
    return Pair(forward, Crossing(follow_up, baseline, _on_rows(found.to_fixed)))


def _channels(visit: Visit) -> Pyramid:
    """The skeleton, and S0 outside it. Disease is left out, so that a lesion's growth is not registered away."""
    bone, s0 = visit.bone_mask, visit.relative_s0.array
    soft = bone.with_array(np.where(bone.array, 0, s0 / (s0 + 1.5)))
    grid, (*channels, covered) = coarsened([bone, soft, visit.covered], _WORKING_MM)
    if (covered < 0.5).any():  # the edge of a gap or of a narrow station is no anatomy
        lacking = covered < 0.9 * covered.max()
        nearest = ndimage.distance_transform_edt(lacking, return_distances=False, return_indices=True)
        channels = [channel[tuple(nearest)] for channel in channels]
    return Pyramid({name: Volume(channel, grid) for name, channel in zip(_WEIGHTS, channels, strict=True)})


def _on_rows(mapping: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda at_mm: mapping(torch.from_numpy(at_mm).float()).numpy()
