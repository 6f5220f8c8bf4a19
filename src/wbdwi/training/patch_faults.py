"""Faults of real exams that only training patches get."""

import numpy as np
import torch

from wbdwi.analysis.diffusion import MM2_PER_UM2
from wbdwi.training.patch_plans import THIN_SLAB_SLICES
from wbdwi.training.simulator.fields import log_uniform

Images = dict[float, torch.Tensor]


def cut_short(
    inputs: torch.Tensor, targets: torch.Tensor, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fields of view end anywhere, and inference pads them with zeros."""
    for axis, length in enumerate(inputs.shape[1:], start=1):
        if rng.random() < (0.8 if length <= THIN_SLAB_SLICES else 0.3):
            cut = int(rng.integers(1, length // 3 + 2))
            start = 0 if rng.random() < 0.5 else length - cut
            inputs.narrow(axis, start, cut).zero_()
            targets.narrow(axis, start, cut).zero_()
    return inputs, targets


def wrap_around(images: Images, muscle_signal: float, rng: np.random.Generator) -> None:
    """A hip or an arm beyond the field of view comes back in at the other side, bright from the coil beside it."""
    lowest = images[min(images)]
    shape = np.array(lowest.shape)
    centre, radii = shape * rng.uniform(0.2, 0.8, 3), rng.uniform((15, 15, 15), (80, 50, 50))
    axis = int(rng.choice((1, 2), p=(0.3, 0.7)))
    beyond = radii[axis] - rng.uniform(4, 15)
    centre[axis] = rng.choice((-beyond, shape[axis] + beyond))
    z, y, x = (
        ((torch.arange(length, device=lowest.device) - middle) / radius) ** 2
        for length, middle, radius in zip(shape, centre, radii, strict=True)
    )
    wrapped = ((1 - z[:, None, None] - y[:, None] - x) * rng.uniform(4, 20)).clamp_(0, 1)
    wrapped *= (lowest.flip(axis) / muscle_signal).clamp_(0.2, 2) ** rng.uniform(0, 0.5)
    s0, adc_um2_s = muscle_signal * log_uniform(rng, 0.7, 5), rng.uniform(1000, 1700)
    for b_value, image in images.items():
        image.add_(wrapped, alpha=s0 * np.exp(-b_value * adc_um2_s * MM2_PER_UM2))


def with_motion(images: Images, rng: np.random.Generator) -> Images:
    """Breathing blurs across slices, and eddy currents shift the highest b-value by part of a voxel."""
    if rng.random() < 0.3:
        side = rng.uniform(0.03, 0.2)
        images = {b: each.lerp((each.roll(1, 0) + each.roll(-1, 0)) / 2, 2 * side) for b, each in images.items()}
    if rng.random() < 0.3:
        high = images[max(images)]
        high.lerp_(high.roll(int(rng.choice((-1, 1))), int(rng.choice((1, 2)))), rng.uniform(0, 0.5))
    return images


def misplaced(dixon_channel: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Dixon images are taken minutes apart from the DWI and without its distortion, and may cover less."""
    for axis, spread in enumerate((0.4, 1.3, 0.6)):
        if rng.random() < 0.6:
            whole, part = divmod(rng.normal(0, spread), 1)
            dixon_channel = dixon_channel.roll(int(whole), axis).lerp_(dixon_channel.roll(int(whole) + 1, axis), part)
    if rng.random() < 0.15:
        start, stop = np.sort(rng.integers(len(dixon_channel) + 1, size=2))
        dixon_channel[start:stop] = 0
    return dixon_channel
