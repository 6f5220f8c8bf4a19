"""The water and fat of a subject on a grid, with cortex and partial volumes, before a scanner looks at it."""

from dataclasses import dataclass

import numpy as np
import torch

from wbdwi.core.geometry import Grid
from wbdwi.training.simulator.body import VOXEL_MM
from wbdwi.training.simulator.bones import OUTSIDE_MM, STEPS_PER_MM, BonyBody
from wbdwi.training.simulator.dixon_signals import draw_dixon_signals
from wbdwi.training.simulator.fields import sample_smooth
from wbdwi.training.simulator.phantom import SUBSLICES, lookup, merge_subslices, textures_at, tissues_at
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import BY_REGION, Tissue

_LEAN_SHARE = 0.35
_REGION_NUMBERS = torch.tensor([BY_REGION.index(each) + 1 if each in BY_REGION else 0 for each in Tissue])


@dataclass(frozen=True, eq=False)
class DixonPhantom:
    grid: Grid
    water: torch.Tensor
    fat: torch.Tensor
    marrow: torch.Tensor  # its share of each voxel
    regions: torch.Tensor  # numbered as in a region map
    tissue: torch.Tensor  # at one point in each voxel; cortex for all bone
    depth_mm: torch.Tensor  # below the skin


def sample_dixon_phantom(
    body: BonyBody, subject: Subject, grid: Grid, rng: np.random.Generator, t1_share: float = 0.55
) -> DixonPhantom:
    """`subject` is one drawn from `body.surroundings`."""
    position = sample_smooth(subject.to_body_index, grid.with_spacing(grid.spacing_mm / (SUBSLICES, 1, 1)))
    index = position.round().int()
    mottle, shapes = textures_at(subject, index)
    tissue, depth_mm = tissues_at(subject, index, shapes)
    if rng.random() < _LEAN_SHARE:  # muscle lies against the bones, with little fat between
        is_deep = depth_mm > subject.added_fat_mm + rng.uniform(18, 30)
        tissue.masked_fill_((tissue == Tissue.FAT) & is_deep & (shapes > rng.uniform(-1.5, 0.3)), Tissue.MUSCLE)
    signals = torch.from_numpy(draw_dixon_signals(rng, t1_share).T.copy())
    water, fat, mottle_sd = (lookup(row, tissue) for row in signals)
    gain = mottle_sd.mul_(mottle).exp_()
    water *= gain
    fat *= gain
    _marble_muscle(water, fat, tissue, mottle, signals, rng)

    near, bone, bone_depth_mm, cortex_mm = _bones_at(body, position, index)
    mottle, shapes = mottle.ravel()[near], shapes.ravel()[near]
    bone_depth_mm += mottle * rng.uniform(0, 0.3) + rng.uniform(-0.3, 0.3)
    bone_depth_mm -= (tissue.ravel()[near] == Tissue.DISC) * rng.uniform(0, 0.9)  # CT labels leave discs thin
    cortex_mm *= (shapes * 0.12).exp_() * rng.uniform(0.7, 1.3)
    in_bone, in_marrow = (((bone_depth_mm - level) / VOXEL_MM + 0.5).clamp_(0, 1) for level in (0, cortex_mm))
    marrow_signals = _marrow_signals(signals, bone, mottle, shapes, rng)
    # Ligament and chemical shift widen the dark line; elsewhere a thin cortex hardly shows.
    rim = ((bone_depth_mm + rng.uniform(0.2, 1.4) * (1 + 0.6 * shapes).clamp_(0, 1.4)) / VOXEL_MM + 0.5).clamp_(0, 1)
    hidden = (cortex_mm < 2) * (min(rng.uniform(0.3, 1.4), 1.0) if rng.random() < 0.25 else 0.0)
    outside = 1 - torch.lerp(rim, in_bone, hidden)
    inside = in_marrow + (in_bone - in_marrow) * hidden.clamp(min=rng.uniform(0, 0.12))
    for image, marrow_signal in zip((water, fat), marrow_signals, strict=True):
        image.view(-1)[near] = image.view(-1)[near] * outside + marrow_signal * inside

    marrow, regions = torch.zeros_like(water), torch.zeros_like(tissue)
    marrow.view(-1)[near] = in_marrow
    regions.view(-1)[near] = (lookup(_REGION_NUMBERS, bone) * (in_bone > 0)).int()
    tissue.view(-1)[near[in_bone > 0.5]] = int(Tissue.CORTEX)
    water, fat, marrow, depth_mm = map(merge_subslices, (water, fat, marrow, depth_mm))
    regions = regions.unflatten(0, (-1, SUBSLICES)).amax(dim=1)
    return DixonPhantom(grid, water, fat, marrow, regions, tissue[::SUBSLICES], depth_mm)


def _marble_muscle(
    water: torch.Tensor,
    fat: torch.Tensor,
    tissue: torch.Tensor,
    mottle: torch.Tensor,
    signals: torch.Tensor,
    rng: np.random.Generator,
) -> None:
    """Streaks of fat in muscle, and of fascia in fat, so that neither passes for marrow by its texture."""
    streaks = (mottle - rng.uniform(0.4, 3)).mul_(0.6).clamp_(0, 0.8).mul_(tissue == Tissue.MUSCLE)
    fascia = (1 - mottle.abs() * 7).clamp_(min=0).mul_(tissue == Tissue.FAT).mul_(rng.uniform(0, 0.6) ** 2)
    for image, row in ((water, signals[0]), (fat, signals[1])):
        image.lerp_(row[Tissue.FAT], streaks).lerp_(row[Tissue.MUSCLE], fascia)


def _bones_at(body: BonyBody, position: torch.Tensor, index: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The flat indices of the points in or near bone; and at each the bone, its depth and its cortex."""
    slices, rows, columns = body.depth.shape
    z, y, x = (index[axis].clamp(0, length - 1).ravel() for axis, length in enumerate(body.depth.shape))
    place = (z * rows + y) * columns + x
    depth = torch.from_numpy(body.depth).ravel()
    near = ((lookup(depth, place) > OUTSIDE_MM * STEPS_PER_MM) & (z == index[0].ravel())).nonzero()[:, 0]
    last = torch.tensor([[slices], [rows], [columns]]) - 1.001
    points = torch.stack([lookup(each, near) for each in position.view(3, -1)]).clamp_(min=0).minimum(last)
    corner = points.int()
    offsets = torch.tensor([(z * rows + y) * columns + x for z, y, x in np.ndindex(2, 2, 2)], dtype=torch.int32)
    values = lookup(depth, offsets[:, None] + (corner[0] * rows + corner[1]) * columns + corner[2]).float()
    for share in points - corner:
        low, high = values.chunk(2)
        values = low.lerp(high, share)
    bone, cortex = (lookup(torch.from_numpy(each).ravel(), place[near]) for each in (body.bone, body.cortex))
    return near, bone.int(), values[0] / STEPS_PER_MM, cortex / STEPS_PER_MM


def _marrow_signals(
    signals: torch.Tensor, bone: torch.Tensor, mottle: torch.Tensor, shapes: torch.Tensor, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Patchy, and now and then with islands of tumour, fat or sclerosis."""
    water, fat, mottle_sd = (lookup(row, bone) for row in signals)
    variation = mottle_sd * (mottle + shapes * rng.uniform(0, 1))
    water, fat = water * variation.exp(), fat * (variation * -0.5).exp()
    if rng.random() < 0.4:
        island = ((shapes + 0.5 * mottle - rng.uniform(0.4, 1.8)) * 3).clamp_(0, 1)
        kinds = ((rng.uniform(0.8, 1.3), 0.08), (0.08, float(signals[1, Tissue.FAT])), (0.15, 0.1))
        for image, level in zip((water, fat), kinds[rng.choice(3, p=(0.55, 0.3, 0.15))], strict=True):
            image.lerp_(torch.tensor(level, dtype=image.dtype), island)
    return water, fat
