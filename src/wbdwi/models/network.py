"""The skeleton paper's residual U-Net, and a small head that sharpens its outlines."""

from pathlib import Path

import torch
from monai.networks.nets import UNet
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch.nn import Conv3d, ReLU, Sequential

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import bounding_box
from wbdwi.models.card import WEIGHTS_FILE, Architecture, ModelCard, write_card
from wbdwi.models.inputs import INPUTS

_LOGIT_SCALE = 4
_HEAD_SLICES, _HEAD_REACH = 16, 2
_HOPELESS_LOGIT = -3.0  # the head makes no bone of it


class Network(UNet):
    """The U-Net halves its input at once, so it never sees single voxels. The head does, beside what the U-Net said."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(
            spatial_dims=3,
            in_channels=len(architecture.inputs),
            out_channels=len(architecture.outputs),
            channels=architecture.channels,
            strides=(2,) * (len(architecture.channels) - 1),
            num_res_units=2,
            norm="batch",
            dropout=architecture.dropout,
        )
        # Most voxels are none of these, which would otherwise take the first thousand steps to learn.
        torch.nn.init.constant_(self.model[-1][-1].conv.unit0.conv.bias, -_LOGIT_SCALE)
        self._structures = sum(name not in REGIONS for name in architecture.outputs)  # they come first
        self._bone = [place for place, name in enumerate(architecture.outputs) if name in ("skeleton", "lesions")]
        self.head = None
        if width := architecture.head_channels:
            last = Conv3d(width, self._structures, 1)
            for weights in last.parameters():
                torch.nn.init.zeros_(weights)
            first = Conv3d(len(INPUTS) + 1 + self._structures, width, 3, padding=1)
            self.head = Sequential(
                first, ReLU(inplace=True), Conv3d(width, width, 3, padding=1), ReLU(inplace=True), last
            )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits = self.model(inputs)
        said = logits[:, : self._structures]
        if self.head is not None and self.training:
            said.add_(self._sharpening(inputs, said))
        elif self.head is not None:
            self._sharpen_near_bone(inputs, said)
        return logits

    def _sharpening(self, inputs: torch.Tensor, said: torch.Tensor) -> torch.Tensor:
        assert self.head is not None
        adc, s0 = inputs.unbind(1)
        b900 = (s0.expm1() * (1.2 - 0.9 * adc.clamp(min=0)).exp()).log1p()  # scaled so that muscle reads as in S0
        images = torch.stack([adc - 1, s0 - 1, b900 - 1], dim=-1).to(said.dtype)
        seen = torch.cat([images, (said.movedim(1, -1).contiguous() / _LOGIT_SCALE).tanh()], dim=-1)
        return self.head(seen.movedim(-1, 1)) * _LOGIT_SCALE

    def _sharpen_near_bone(self, inputs: torch.Tensor, said: torch.Tensor) -> None:
        """The head costs more than the U-Net, so it skips the air and goes by slabs that fit the processor's cache."""
        changes = []  # made last, since neighbouring slabs overlap
        for start in range(0, said.shape[2], _HEAD_SLICES):
            possible = said[:, self._bone, start : start + _HEAD_SLICES].amax(dim=(0, 1, 2)) > _HOPELESS_LOGIT
            if possible.any():
                rows, columns = bounding_box(possible.cpu().numpy(), margin=2 * _HEAD_REACH)
                slab = slice(max(start - _HEAD_REACH, 0), start + _HEAD_SLICES + _HEAD_REACH)
                change = self._sharpening(inputs[..., slab, rows, columns], said[..., slab, rows, columns])
                target = said[..., start : start + _HEAD_SLICES, rows, columns]
                changes.append((target, change.narrow(2, start - slab.start, target.shape[2])))
        for target, change in changes:
            target.add_(change)


def load_weights(network: torch.nn.Module, folder: Path) -> None:
    try:
        weights = load_file(folder / WEIGHTS_FILE)
        weights = {name: value.float() if value.is_floating_point() else value for name, value in weights.items()}
        network.load_state_dict(weights, assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise InputError("The model's weights are damaged, or not those of its card.", "Copy it again.") from error


def save_model(network: torch.nn.Module, card: ModelCard, folder: Path) -> None:
    """Kernels are stored in half precision, which halves the file and is finer than the bf16 they run in."""
    weights = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    with replacing(folder / WEIGHTS_FILE) as temporary:
        save_file(weights, temporary)
    write_card(card, folder)
