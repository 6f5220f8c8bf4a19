"""What the network said, brought back from its voxels to the exam's."""

from dataclasses import dataclass

import torch
from torch.nn.functional import interpolate

from wbdwi.core.bones import BONES, REGION_OF_BONE
from wbdwi.core.geometry import Grid
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.models.card import BONES_OUTPUT

_NEAR_BONE_LOGIT = -4.0
_REGION_NUMBERS = torch.tensor([0, *(REGIONS.index(REGION_OF_BONE[bone]) + 1 for bone in BONES)], dtype=torch.uint8)


@dataclass(frozen=True, eq=False)
class Prediction:
    logits: torch.Tensor  # for each of `outputs`, on the network's voxels; for `bones`, the bones' numbers
    outputs: tuple[str, ...]
    grid: Grid  # the exam's

    def has(self, *names: str) -> bool:
        return set(names) <= set(self.outputs)

    @property
    def names_bones(self) -> bool:
        return self.has(BONES_OUTPUT)

    @property
    def has_regions(self) -> bool:
        return self.names_bones or self.has(*REGIONS)

    def coarse(self, name: str) -> torch.Tensor:
        return self.logits[self.outputs.index(name)]

    def coarse_regions(self) -> torch.Tensor:
        """Numbered as in a region map; 0 away from bone, where the network was never asked."""
        if self.names_bones:
            return _REGION_NUMBERS[self.coarse(BONES_OUTPUT).int()]
        near = self.coarse("skeleton") > _NEAR_BONE_LOGIT
        if self.has("lesions"):
            near |= self.coarse("lesions") > _NEAR_BONE_LOGIT
        scores = self.logits.movedim(0, -1)[near][:, [self.outputs.index(name) for name in REGIONS]]
        numbers = torch.zeros(near.shape, dtype=torch.uint8)
        numbers[near] = scores.argmax(dim=1).byte() + 1
        return numbers

    def probability(self, name: str) -> Volume:
        return self._on_exam(resized(self.coarse(name).contiguous()[None].float().sigmoid_(), self._shape)[0])

    def mask(self, name: str) -> Volume:
        """No finer than the network's voxels, which is enough for the skeleton's surroundings."""
        found = self._nearest((self.coarse(name) > 0).byte())
        return found.with_array(found.array.view(bool))

    def regions(self) -> Volume:
        return self._nearest(self.coarse_regions())

    def bones(self) -> Volume:
        """Numbered as in a bone map; 0 away from bone and its lesions."""
        return self._nearest(self.coarse(BONES_OUTPUT).byte())

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.grid.canonical().shape

    def _nearest(self, numbers: torch.Tensor) -> Volume:
        return self._on_exam(interpolate(numbers.contiguous()[None, None], self._shape, mode="nearest-exact")[0, 0])

    def _on_exam(self, values: torch.Tensor) -> Volume:
        return Volume(values.numpy(), self.grid.canonical()).resampled(self.grid, nearest=True)


def resized(channels: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """The same box with other voxels. Torch averages properly only in 2-D, so planes go first and slices after."""
    if channels.shape[2:] != shape[1:]:
        shrinks = channels.shape[2] > shape[1] or channels.shape[3] > shape[2]
        planes = channels.flatten(0, 1)[:, None].contiguous()
        channels = interpolate(planes, shape[1:], mode="bilinear", antialias=shrinks).view(
            len(channels), -1, *shape[1:]
        )
    if channels.shape[1] != shape[0]:
        columns = channels.flatten(2)[None]
        channels = interpolate(columns, (shape[0], columns.shape[-1]), mode="bilinear", antialias=True).view(-1, *shape)
    return channels.contiguous()
