"""How a scanner turns water and fat into Dixon images, faults included."""

from collections.abc import Sequence

import numpy as np
import torch

from wbdwi.core.geometry import Grid
from wbdwi.training.simulator.fields import Waves, log_uniform, sample_smooth


def scan_dixon(
    water: torch.Tensor,
    fat: torch.Tensor,
    depth_mm: torch.Tensor,
    grid: Grid,
    contrasts: Sequence[str],
    rng: np.random.Generator,
    *,
    harsh: bool = True,
    spine_coil: bool = False,
) -> torch.Tensor:
    """The named images, stacked. `harsh` adds what post-processing does to some scans.

    A scan with a `spine_coil` alone sees little of the front of the body, and has large voxels, interpolated.
    """
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    shift = rng.uniform(0, 0.7) ** 2
    fat = fat.lerp(fat.roll(int(rng.choice((-1, 1))), int(rng.integers(1, 3))), shift)
    signals = torch.stack([water, fat])
    if rng.random() < 0.4:  # the separation leaks, most at the skin
        signals[0] += (depth_mm / -3).exp_().mul_(depth_mm > 0) * rng.uniform(0, 1.2)
    if harsh and not spine_coil and rng.random() < 0.25:  # and it leaves the fat near a coil grey
        signals[0].addcmul_(fat, (depth_mm.clamp(min=0) / -rng.uniform(15, 40)).exp_(), value=-rng.uniform(0.2, 0.8))
    signals *= _sensitivity(depth_mm, grid, rng, harsh, spine_coil or (harsh and rng.random() < 0.12))
    if spine_coil or (harsh and rng.random() < 0.3):  # slices that are thicker than their spacing, or were interpolated
        padded = torch.cat([signals[:, :1], signals, signals[:, -1:]], dim=1)
        signals = signals.lerp((padded[:, 2:] + padded[:, :-2]) / 2, rng.uniform(0.1, 0.6 if spine_coil else 0.4))
    side = rng.uniform(0.1, 0.3) if rng.random() < (0.9 if spine_coil else 0.4) else rng.uniform(0, 0.12)
    for axis in (2, 3):
        signals = signals.lerp((signals.roll(1, axis) + signals.roll(-1, axis)) / 2, 2 * side)
    if rng.random() < 0.25:  # breathing and pulsation
        signals += signals.roll(int(rng.integers(4, 40)), int(rng.integers(2, 4))) * rng.uniform(0.01, 0.1)
    # Fat that leaks into water in opposed phase draws a dark line around the muscles.
    leak = -rng.uniform(0.05, 0.25) if harsh and rng.random() < (0.08 if spine_coil else 0.3) else 0.0
    mixtures = {"water": (1.0, leak), "fat": (0.0, 1.0), "in": (1.0, 1.0), "opp": (1.0, -1.0)}
    images = torch.tensordot(torch.tensor([mixtures[name] for name in contrasts]), signals, dims=1)
    if harsh and not spine_coil and rng.random() < 0.25:  # a fit to several echoes is noisiest where there is signal
        images *= torch.randn(images.shape, generator=generator).mul_(rng.uniform(0.02, 0.09)).add_(1)
    images.add_(
        torch.randn(images.shape, generator=generator), alpha=log_uniform(rng, 0.004, 0.025 if spine_coil else 0.06)
    ).abs_()
    if rng.random() < 0.3:
        images *= depth_mm > -rng.uniform(0, 6)
    if harsh and not spine_coil and rng.random() < (0.45 if tuple(contrasts) == ("water",) else 0.05):
        images *= images.sum(dim=0) > rng.uniform(0.05, 0.6)
    return images.pow_(rng.uniform(0.6, 1.3)) if harsh and rng.random() < 0.3 else images


def _sensitivity(
    depth_mm: torch.Tensor, grid: Grid, rng: np.random.Generator, harsh: bool, from_behind: bool
) -> torch.Tensor:
    waves = Waves.draw(rng, (200, 800), rng.uniform(0.03, 0.3 if harsh else 0.15))
    decay_mm = rng.uniform(50, 160) if from_behind else np.inf
    behind_mm = grid.centre_mm[1] + rng.uniform(-20, 40)

    def logarithm(at: np.ndarray) -> np.ndarray:
        return (waves(at) + np.minimum((at[..., 1] - behind_mm) / decay_mm, rng.uniform(0, 0.8)))[..., None]

    surface = (depth_mm.clamp(min=0) / -40).exp_().mul_(log_uniform(rng, 0.05, 1.0)).add_(1)
    return sample_smooth(logarithm, grid)[0].exp_().mul_(surface)
