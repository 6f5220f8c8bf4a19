"""The anatomy network: a residual U-Net that outlines bone, organs and disease, and names each bone."""

from copy import deepcopy
from itertools import pairwise
from typing import Self

import torch
from torch import nn
from torch.nn.functional import linear, pad
from torch.nn.utils.fusion import fuse_conv_bn_eval

from wbdwi.core.bones import NAMED_BONES, SPINE_PARTS, VERTEBRAE, bone_number
from wbdwi.models.card import Architecture
from wbdwi.models.channels import b900_channel

_PIXELS = 4  # of the input in each voxel of the first level, whose voxels are cubes
_ABSENT_LOGIT = -4.0
_SLAB_SLICES = 8
_SURE_LEVEL = 0.9  # the probability that a level is right to within one


class AnatomyNetwork(nn.Module):
    """No convolution runs at full resolution, where it would be slow. Each feature voxel speaks for four pixels."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.outputs = len(architecture.outputs)
        self._structures = architecture.structures
        first, *_ = widths = architecture.channels
        self.stem = nn.Sequential(
            _Unit(nn.Conv3d(len(architecture.inputs) + 1, first, (3, 4, 4), (1, 2, 2), 1, bias=False)),
            _Unit(nn.Conv3d(first, first, (1, 3, 3), padding=(0, 1, 1), bias=False)),
        )
        self.down = nn.ModuleList(
            nn.Sequential(_Unit(nn.Conv3d(upper, lower, 2, 2, bias=False)), _Block(lower))
            for upper, lower in pairwise(widths)
        )
        self.up = nn.ModuleList(nn.ConvTranspose3d(lower, upper, 2, 2) for upper, lower in pairwise(widths))
        self.merge = nn.ModuleList([_convolution(first), *map(_Block, widths[1:-1])])
        # One more output says how much a pixel's own brightness counts for a lesion, which sharpens its edge.
        self.outlines = nn.Linear(first, _PIXELS * (len(self._structures) + 1))
        nn.init.constant_(self.outlines.bias[: _PIXELS * len(self._structures)], _ABSENT_LOGIT)
        self.names = nn.Linear(widths[1], len(NAMED_BONES))
        self.finer_names = nn.Linear(first, len(NAMED_BONES))

    @property
    def precision(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The structures' logits; and those of `NAMED_BONES`, for every second row and column."""
        b900 = b900_channel(inputs)
        fine, coarse = self._features(inputs, b900)
        names = self.names(coarse)
        names = names[:, :, None, :, None, :, None].expand(-1, -1, 2, -1, 2, -1, 2, -1)
        names = names.reshape(*fine.shape[:-1], -1) + self.finer_names(fine)
        return self._outlined(fine, b900), names.movedim(-1, 1)

    def for_inference(self) -> Self:
        """A copy that is faster, and can learn no more."""
        frozen = deepcopy(self).eval().requires_grad_(False)
        for unit in list(frozen.modules()):
            if isinstance(unit, _Unit):
                unit.fold_norm()
        return frozen

    def infer(self, inputs: torch.Tensor) -> torch.Tensor:
        """The structures' logits and then, on and near bone, the numbers of a bone map."""
        b900 = b900_channel(inputs).to(self.precision)
        fine, coarse = self._features(inputs.to(self.precision), b900)
        said = fine.new_zeros((len(inputs), self.outputs, *inputs.shape[2:]))
        for start in range(0, inputs.shape[2], _SLAB_SLICES):  # a slab stays in the processor's cache
            slab = slice(start, start + _SLAB_SLICES)
            said[:, :-1, slab] = self._outlined(fine[:, slab], b900[:, slab])
        bone = said[:, self._structures.index("skeleton")]
        if "lesions" in self._structures:
            bone = bone.maximum(said[:, self._structures.index("lesions")])
        image, z, y, x = (bone > _ABSENT_LOGIT).nonzero(as_tuple=True)
        names = self.names(coarse[image, z // 2, y // 4, x // 4]) + self.finer_names(fine[image, z, y // 2, x // 2])
        said[image, -1, z, y, x] = bone_numbers(names.float()).to(said.dtype)
        return said

    def _features(self, inputs: torch.Tensor, b900: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Of the first two levels, with their channels last."""
        seen = torch.stack([*inputs.unbind(1), b900], dim=-1).movedim(-1, 1)
        levels = [self.stem(seen)]
        for down in self.down:
            odd = [amount for length in levels[-1].shape[:1:-1] for amount in (0, length % 2)]
            levels.append(down(pad(levels[-1], odd) if any(odd) else levels[-1]))
        for number in reversed(range(len(self.up))):
            slices, rows, columns = levels[number].shape[2:]
            below = self.up[number](levels[number + 1])[..., :slices, :rows, :columns]
            levels[number] = self.merge[number](below.add_(levels[number]))
        return levels[0].movedim(1, -1), levels[1].movedim(1, -1)

    def _outlined(self, features: torch.Tensor, b900: torch.Tensor) -> torch.Tensor:
        quarters = linear(features, self.outlines.weight, self.outlines.bias).unflatten(-1, (-1, 2, 2))
        *logits, gain = quarters.permute(4, 0, 1, 2, 5, 3, 6).reshape(-1, *b900.shape)
        if "lesions" in self._structures:
            place = self._structures.index("lesions")
            logits[place] = logits[place].addcmul(gain, b900.to(gain.dtype))
        return torch.stack(logits, dim=1)


def bone_numbers(logits: torch.Tensor) -> torch.Tensor:
    """For each row of logits of `NAMED_BONES`, its number in a bone map. An unsure level gives C, T or L alone."""
    probability = logits.softmax(dim=1)
    first = NAMED_BONES.index(VERTEBRAE[0])
    levels = probability[:, first : first + len(VERTEBRAE)]
    level, in_spine = levels.argmax(dim=1), levels.sum(dim=1)
    distance = (torch.arange(len(VERTEBRAE), device=logits.device) - level[:, None]).abs()
    is_sure = (levels * (distance <= 1)).sum(dim=1) >= _SURE_LEVEL * in_spine
    parts = logits.new_tensor([[name[0] == part for part in SPINE_PARTS] for name in VERTEBRAE])
    part = (levels @ parts).argmax(dim=1) + bone_number(SPINE_PARTS[0])
    levels.zero_()
    best, other = probability.max(dim=1)
    return torch.where(in_spine > best, torch.where(is_sure, level + first + 1, part), other + 1)


class _Unit(nn.Module):
    def __init__(self, convolution: nn.Conv3d, *, is_rectified: bool = True) -> None:
        super().__init__()
        self.conv = convolution
        self.norm: nn.Module = nn.BatchNorm3d(convolution.out_channels)
        self._is_rectified = is_rectified

    def fold_norm(self) -> None:
        assert isinstance(self.norm, nn.BatchNorm3d)
        self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.conv(x))
        return x.relu_() if self._is_rectified else x


def _convolution(width: int, *, is_rectified: bool = True) -> _Unit:
    return _Unit(nn.Conv3d(width, width, 3, padding=1, bias=False), is_rectified=is_rectified)


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(_convolution(width), _convolution(width, is_rectified=False))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input).add_(input).relu_()
