"""The published U-Net, with a small head that sharpens its outlines."""

from copy import deepcopy
from typing import Self

import torch
from torch.nn import Conv3d, ReLU, Sequential

from wbdwi.core.volume import bounding_box
from wbdwi.models.card import Architecture
from wbdwi.models.channels import b900_channel
from wbdwi.models.unet import Convolution, fold_batch_norm, unet

_LOGIT_SCALE = 4
_SLAB_SLICES, _REACH = 16, 2  # the last level and the head each look two slices beyond a slab
_HOPELESS_LOGIT = -3.0  # the head makes no bone of it


class Network(torch.nn.Module):
    """The U-Net halves its input at once, so it never sees single voxels. The head does, beside what the U-Net said."""

    def __init__(self, architecture: Architecture, unet_outputs: int | None = None) -> None:
        """With `unet_outputs`, the U-Net has that many and the head reads them all."""
        super().__init__()
        self.outputs = len(architecture.outputs)
        self._unet_outputs = unet_outputs or self.outputs
        self.model = unet(len(architecture.inputs), self._unet_outputs, architecture.channels, architecture.dropout)
        # Most voxels are none of these, which would otherwise take the first thousand steps to learn.
        torch.nn.init.constant_(self.model.get_parameter("2.1.conv.unit0.conv.bias"), -_LOGIT_SCALE)
        self._structures = len(architecture.structures)
        self._bone = [place for place, name in enumerate(architecture.outputs) if name in ("skeleton", "lesions")]
        self.head = None
        if width := architecture.head_channels:
            last = Conv3d(width, self._structures, 1)
            for weights in last.parameters():
                torch.nn.init.zeros_(weights)
            first = Convolution(len(architecture.inputs) + 1 + (unet_outputs or self._structures), width, 3, padding=1)
            self.head = Sequential(
                first, ReLU(inplace=True), Convolution(width, width, 3, padding=1), ReLU(inplace=True), last
            )

    @property
    def precision(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits = self.model(inputs)
        if self.head is not None:
            said = logits[:, : self._structures]
            said.add_(self._sharpening(inputs, said))
        return logits

    def for_inference(self) -> Self:
        """A copy that is faster, and can learn no more."""
        frozen = deepcopy(self).eval().requires_grad_(False)
        fold_batch_norm(frozen)
        return frozen

    def infer(self, inputs: torch.Tensor) -> torch.Tensor:
        """As `forward`, but the full resolution goes by slabs that fit the cache, and the head skips the air."""
        logits = self._last_level(self.model[:-1](inputs.to(self.precision)))
        if self.head is not None:
            self._sharpen_near_bone(inputs, logits[:, : self._structures])
        return logits

    def _last_level(self, features: torch.Tensor) -> torch.Tensor:
        shape = [2 * length for length in features.shape[2:]]
        logits = features.new_empty((len(features), *shape, self._unet_outputs)).movedim(-1, 1)
        for start in range(0, shape[0], 2 * _SLAB_SLICES):
            first, target = max(start - _REACH, 0), logits[:, :, start : start + 2 * _SLAB_SLICES]
            slab = features[:, :, first // 2 : (start + _REACH) // 2 + _SLAB_SLICES]
            target.copy_(self.model[-1](slab).narrow(2, start - first, target.shape[2]))
        return logits

    def _sharpening(self, inputs: torch.Tensor, said: torch.Tensor) -> torch.Tensor:
        assert self.head is not None
        adc, s0, *others = inputs.unbind(1)
        images = torch.stack([adc - 1, s0 - 1, b900_channel(inputs) - 1, *others], dim=-1).to(said.dtype)
        seen = torch.cat([images, (said.movedim(1, -1).contiguous() / _LOGIT_SCALE).tanh()], dim=-1)
        return self.head(seen.movedim(-1, 1)) * _LOGIT_SCALE

    def _sharpen_near_bone(self, inputs: torch.Tensor, said: torch.Tensor) -> None:
        changes = []  # made last, since neighbouring slabs overlap
        for start in range(0, said.shape[2], _SLAB_SLICES):
            possible = said[:, self._bone, start : start + _SLAB_SLICES].amax(dim=(0, 1, 2)) > _HOPELESS_LOGIT
            if possible.any():
                rows, columns = bounding_box(possible.cpu().numpy(), margin=2 * _REACH)
                slab = slice(max(start - _REACH, 0), start + _SLAB_SLICES + _REACH)
                change = self._sharpening(inputs[..., slab, rows, columns], said[..., slab, rows, columns])
                target = said[:, : self._structures, start : start + _SLAB_SLICES, rows, columns]
                changes.append((target, change.narrow(2, start - slab.start, target.shape[2])))
        for target, change in changes:
            target.add_(change)
