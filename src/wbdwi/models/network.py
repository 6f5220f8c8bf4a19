"""The skeleton paper's residual U-Net."""

import torch
from monai.networks.nets import UNet

from wbdwi.models.card import Architecture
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
