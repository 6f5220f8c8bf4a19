"""A population-average body: the mean shape of several, with the tissue that most of them have at each point."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from wbdwi.analysis.pyramid import Level
from wbdwi.analysis.registration.fitting import Pyramid, Stage, deform, fit_affine, shifted
from wbdwi.analysis.registration.transform import Transform, is_inside, positions, sample
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.progress import Progress
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.training.simulator.tissues import MARROW, VERTEBRAE, Tissue

_CHANNELS = (  # tissues that share a channel lie far apart
    tuple(tissue for tissue in Tissue if tissue != Tissue.AIR),
    VERTEBRAE,
    (Tissue.PELVIS, Tissue.THORAX, Tissue.SKULL),
    (Tissue.LIMB, Tissue.DISC, Tissue.SPLEEN),
    (Tissue.LUNG, Tissue.FLUID, Tissue.BRAIN),
    (Tissue.LIVER, Tissue.CSF),
    (Tissue.KIDNEY, Tissue.HEART),
)
_LEVELS = (Level(16, 48, 10), Level(9, 24, 10), Level(5, 16, 6))
_STIFFNESS = 0.06
_ROUNDS = 2
_FEWEST_BODIES = 2  # at every height, or the average would be one person there
_THIN_TISSUE_VOTE = 1.5  # ribs and discs never line up exactly, and a plain majority would erase them
_SHAPE_KNOT_MM = 16.0


def average_body(bodies: Sequence[Volume], progress: Progress, levels: Sequence[Level] = _LEVELS) -> Volume:
    """`bodies` hold `Tissue` values and include the iliac crests. The first gives the grid, and only a first guess."""
    if len(bodies) < _FEWEST_BODIES:
        raise InputError("An average needs at least two bodies.", "Name more.")
    average = bodies[0]
    for round_number in range(_ROUNDS):
        target, crest_mm, registrations = _channels(average), _iliac_crest_mm(average), []
        for number, body in enumerate(bodies):
            progress((round_number * len(bodies) + number) / (_ROUNDS * len(bodies)), "Registering bodies")
            moving, start = _channels(body), shifted(target.grid, _iliac_crest_mm(body) - crest_mm)
            stages = [Stage(level, _STIFFNESS, dict.fromkeys(moving.channels, 1.0)) for level in levels]
            registrations.append(deform(target, moving, fit_affine(target, moving, start, stages[0]), stages))
        at_mm = _mean_shape_positions(average.grid, bodies, registrations)
        average = _vote(average.grid, bodies, [each.to_moving(at_mm) for each in registrations])
    return average


def _channels(body: Volume) -> Pyramid:
    return Pyramid({tissues[0].name: body.with_array(np.isin(body.array, tissues)) for tissues in _CHANNELS})


def _iliac_crest_mm(body: Volume) -> np.ndarray:
    pelvis = np.argwhere(body.array == Tissue.PELVIS)
    if not len(pelvis):
        raise InputError("A body to be averaged has no hip bones to align it by.", "Leave that body out.")
    top = np.percentile(pelvis[:, 0], 99)  # not the maximum: label maps have stray voxels
    return body.grid.to_patient((top, *pelvis[np.abs(pelvis[:, 0] - top) < 25, 1:].mean(axis=0)))


def _mean_shape_positions(grid: Grid, bodies: Sequence[Volume], registrations: Sequence[Transform]) -> torch.Tensor:
    """For each voxel of the mean shape, where that anatomy lies in the present average."""
    knots = grid.with_spacing(_SHAPE_KNOT_MM)
    start = positions(knots)
    total, weight = torch.zeros_like(start), torch.zeros(*knots.shape, 1)
    for body, registration in zip(bodies, registrations, strict=True):
        moved = registration.to_moving(start)
        covered = is_inside(body.grid, moved).float().mean(dim=(1, 2)).numpy()
        # Faded in along the body, so that the shape has no step where one scan ends.
        share = torch.tensor(ndimage.gaussian_filter1d(covered, 60 / _SHAPE_KNOT_MM) ** 2).view(-1, 1, 1, 1)
        displacement = moved - start
        where_it_lay = (displacement * share).sum(dim=(0, 1, 2)) / (share.sum() * knots.shape[1] * knots.shape[2])
        total += share * (displacement - where_it_lay)
        weight += share
    mean, inverse = (total / weight.clamp(min=1e-6)).movedim(-1, 0), torch.zeros_like(start)
    for _ in range(30):
        inverse = (inverse - sample(mean, knots, start + inverse).movedim(0, -1)) / 2
    voxels = positions(grid)
    return voxels + sample(inverse.movedim(-1, 0), knots, voxels).movedim(0, -1)


def _vote(grid: Grid, bodies: Sequence[Volume], positions_mm: Sequence[torch.Tensor]) -> Volume:
    votes = np.zeros((len(Tissue), *grid.shape), np.uint8)
    for body, at_mm in zip(bodies, positions_mm, strict=True):
        index = np.rint(body.grid.to_index(at_mm.numpy())).astype(np.int16)
        reached = (index[..., 0] >= 0) & (index[..., 0] < body.grid.shape[0])
        found = body.array[tuple(np.clip(index[reached], 0, np.array(body.grid.shape) - 1).T)]
        votes[(found, *np.nonzero(reached))] += 1
    reached_by = votes.sum(axis=0, dtype=np.uint8)
    solid = ndimage.gaussian_filter(1 - votes[Tissue.AIR] / np.maximum(reached_by, 1).astype(np.float32), 1.5) > 0.5
    tissues, best = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.float32)
    for tissue in set(Tissue) - {Tissue.AIR, Tissue.UNLABELLED}:
        if votes[tissue].any():
            score = votes[tissue] + votes[Tissue.UNLABELLED] * np.float32(
                {Tissue.MUSCLE: 0.6, Tissue.FAT: 0.4}.get(tissue, 0)
            )
            score = ndimage.gaussian_filter(score, 0.8) * (_THIN_TISSUE_VOTE if tissue in (*MARROW, Tissue.DISC) else 1)
            tissues[solid & (score > best)] = tissue
            np.maximum(best, score, out=best)
    # Whole slices only, so that the body ends squarely.
    supported = ((reached_by >= _FEWEST_BODIES) | ~solid | (reached_by == 0)).mean(axis=(1, 2)) > 0.995
    kept = bounding_box(supported & ((reached_by > 0).mean(axis=(1, 2)) > 0.5))[0]
    tissues = np.where(reached_by > 0, tissues, 0)[kept]
    return Volume(tissues, grid.window((kept.start, 0, 0), tissues.shape))
