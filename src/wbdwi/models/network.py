"""The skeleton paper's residual U-Net."""

from pathlib import Path

import torch
from monai.networks.nets import UNet
from safetensors.torch import save_file

from wbdwi.models.card import CARD_FILE, WEIGHTS_FILE, Architecture, ModelCard
from wbdwi.models.inputs import INPUTS


def build_network(architecture: Architecture) -> torch.nn.Module:
    return UNet(
        spatial_dims=3,
        in_channels=len(INPUTS),
        out_channels=len(architecture.outputs),
        channels=architecture.channels,
        strides=(2,) * (len(architecture.channels) - 1),
        num_res_units=2,
        norm="batch",
        dropout=architecture.dropout,
    )


def save_model(network: torch.nn.Module, card: ModelCard, folder: Path) -> None:
    """Kernels are stored in half precision, which halves the file and is finer than the bf16 they run in."""
    weights = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    save_file(weights, folder / WEIGHTS_FILE)
    (folder / CARD_FILE).write_text(card.to_json(), encoding="utf-8")
