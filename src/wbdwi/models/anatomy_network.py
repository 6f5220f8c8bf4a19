"""The anatomy network: the U-Net and its head, which also tell kinds of disease apart and name each bone."""

import torch
from torch import nn
from torch.nn.functional import interpolate

from wbdwi.core.bones import NAMED_BONES, SPINE_PARTS, VERTEBRAE, bone_number
from wbdwi.models.card import Architecture
from wbdwi.models.network import Network

_HINTS = 3  # further outputs of the U-Net, which only the head reads
_ABSENT_LOGIT = -4.0
_SURE_LEVEL = 0.9  # the probability that a level is right to within one


class AnatomyNetwork(Network):
    """Bones are named from the U-Net's coarser levels, since a name for every voxel would be slow."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, len(architecture.structures) + _HINTS)
        first, _, third, *_ = architecture.channels
        self.names = nn.Linear(2 * first, len(NAMED_BONES))
        self.coarse_names = nn.Conv3d(2 * third, len(NAMED_BONES), 1)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:  # type: ignore[override]
        """The structures' logits; and those of `NAMED_BONES`, at half the resolution."""
        features, coarse_names = self._features(inputs)
        outlines = self.model[-1](features)
        names = self.names(features.movedim(1, -1)).movedim(-1, 1) + interpolate(coarse_names, scale_factor=4)
        return self._sharpening(inputs, outlines) + outlines[:, : self._structures], names

    def infer(self, inputs: torch.Tensor) -> torch.Tensor:
        """The structures' logits and then, on and near bone, the numbers of a bone map."""
        features, coarse_names = self._features(inputs.to(self.precision))
        said = self._last_level(features)
        self._sharpen_near_bone(inputs, said)
        said = said[:, : self.outputs]  # the hints have been read, so the numbers can take the place of one
        is_near_bone = torch.stack([said[:, place] > _ABSENT_LOGIT for place in self._bone]).any(dim=0)
        image, z, y, x = is_near_bone.nonzero(as_tuple=True)
        names = self.names(features[image, :, z // 2, y // 2, x // 2]) + coarse_names[image, :, z // 8, y // 8, x // 8]
        said[:, -1] = 0
        said[image, -1, z, y, x] = bone_numbers(names.float()).to(said.dtype)
        return said

    def _features(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What goes into the U-Net's last level; and what its third level says of the names."""
        down, skip, _ = self.model
        second_down, second_skip, second_up = skip.get_submodule("submodule").children()
        third_down, third_skip, third_up = second_skip.get_submodule("submodule").children()
        first = down(inputs)
        second = second_down(first)
        third = third_skip(third_down(second))
        second = second_up(torch.cat([second, third_up(third)], dim=1))
        return torch.cat([first, second], dim=1), self.coarse_names(third)


def network_for(architecture: Architecture) -> Network:
    return AnatomyNetwork(architecture) if architecture.names_bones else Network(architecture)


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
