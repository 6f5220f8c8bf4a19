"""The paper's setting: a fixed set of slices, labelled with faults, and its augmentation."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import affine_grid, grid_sample, interpolate

from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.models.marrow_inputs import network_inputs
from wbdwi.training.marrow.exams import DixonStation

_RIBS = REGIONS.index("thorax") + 1
_SHIFT_PIXELS, _TURN_RADIANS, _ELASTIC_PIXELS, _KNOTS = 14.0, 0.15, 2.0, 5


def noisy_labels(station: DixonStation, rng: np.random.Generator) -> Volume:
    """Outlines that stray in and out, bridge narrow joints, and often leave the ribs out."""
    shape = station.marrow.grid.shape
    blurred = ndimage.gaussian_filter(station.marrow.array, (0, *(2.5 / station.marrow.grid.spacing_mm[1:])))
    knots = torch.from_numpy(rng.normal(0, 0.2, (1, 1, shape[0] // 2, 12, 14)))
    level = rng.uniform(0.3, 0.55) + interpolate(knots, shape, mode="trilinear")[0, 0].numpy()
    skipped = (station.regions.array == _RIBS) & (rng.random((shape[0], 1, 1)) < rng.uniform(0, 0.9))
    return station.marrow.with_array((blurred > level.clip(0.08, 0.9)) & ~skipped)


def draw_augmented(
    slices: torch.Tensor, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """From (slices, water fat and label, rows, columns): translated, rotated, deformed and mirrored at random."""
    count, size = shape[0], torch.tensor(slices.shape[:1:-1])
    angle, mirror = rng.normal(0, _TURN_RADIANS, count), rng.choice((-1, 1), count)
    shift = rng.normal(0, _SHIFT_PIXELS, (2, count))
    rows = [[np.cos(angle) * mirror, -np.sin(angle)], [np.sin(angle) * mirror, np.cos(angle)]]
    turn = torch.tensor(np.array(rows)).movedim(-1, 0) * torch.tensor(shape[:0:-1]) / 2
    matrix = torch.cat([turn, torch.tensor(shift.T)[..., None]], dim=2).float()
    knots = torch.from_numpy(rng.normal(0, _ELASTIC_PIXELS, (count, 2, _KNOTS, _KNOTS))).float()
    pixels = affine_grid(matrix, [count, 1, *shape[1:]], align_corners=False)
    pixels += interpolate(knots, tuple(shape[1:]), mode="bilinear", align_corners=True).movedim(1, -1)
    drawn = torch.from_numpy(rng.integers(len(slices), size=count))
    moved = grid_sample(slices[drawn].float(), pixels * 2 / size, align_corners=False)
    return network_inputs(moved[:, :2, None]), moved[:, 2:]
