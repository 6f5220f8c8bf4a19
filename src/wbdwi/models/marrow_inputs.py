"""How Dixon images are shown to the marrow network, in training and in use alike."""

from collections.abc import Collection, Sequence

import torch
from torch.nn.functional import avg_pool2d, interpolate

CONTRAST_SETS = (("water", "fat"), ("opp", "in"), ("water",), ("in",), ("fat",), ("opp",))
"""Best first."""
_ALONE = {"water": (1, 0), "fat": (0, 1), "in": (0.5, 0.5), "opp": (0.5, 0.5)}

ONE_SLICE = ("image", "partner")
THREE_SLICES = tuple(f"{name}{place}" for name in ONE_SLICE for place in ("_before", "", "_after"))

_BLOCK, _REACH_BLOCKS = 8, 5


def contrasts_to_use(present: Collection[str]) -> tuple[str, ...]:
    return next(names for names in CONTRAST_SETS if set(names) <= set(present))


def as_pair(images: torch.Tensor, contrasts: Sequence[str]) -> torch.Tensor:
    """An image and its partner, along the first axis. Where a lone image stands tells the network what it is."""
    return images if len(contrasts) == 2 else torch.cat([images * share for share in _ALONE[contrasts[0]]])


def network_inputs(stacks: torch.Tensor) -> torch.Tensor:
    """From (batch, image and partner, slices, rows, columns), free of the signal scale and of coil shading."""
    stacks = stacks.clamp(min=0)
    signal = stacks.sum(dim=1).mean(dim=1, keepdim=True)
    scale = signal.amax(dim=(2, 3), keepdim=True).clamp(min=1e-20)
    signal = signal / scale
    signal = signal.minimum(2.5 * tissue_level(signal.sqrt()).square())  # a few hot voxels must not set the level
    level = tissue_level(signal)
    # Weighting by the signal leaves air out of the local mean.
    local = _smoothed(signal.square()) / (_smoothed(signal) + 0.02 * level + 1e-20)
    reference = interpolate(local + 0.15 * level + 1e-20, signal.shape[2:], mode="bilinear") * scale
    shown = (stacks / reference.clamp(min=1e-30)[:, None]).clamp_(max=5).mul_(3).log1p_()
    return shown.flatten(1, 2).sub_(0.7)


def tissue_level(signal: torch.Tensor) -> torch.Tensor:
    """The mean of each image, weighted by itself."""
    return signal.square().sum(dim=(2, 3), keepdim=True) / (signal.sum(dim=(2, 3), keepdim=True) + 1e-20)


def _smoothed(values: torch.Tensor) -> torch.Tensor:
    blocks = avg_pool2d(values, _BLOCK)
    for reach in (_REACH_BLOCKS, 3):
        blocks = avg_pool2d(torch.nn.functional.pad(blocks, (reach // 2,) * 4, mode="replicate"), reach, 1)
    return blocks
