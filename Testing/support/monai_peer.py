"""MONAI, which tests and benchmarks compare our networks with. The product does not use it."""

import torch

# MONAI 1.6.2 marks one class with this TorchScript decorator, which torch has dropped. Nothing here is scripted.
vars(torch.jit).setdefault("interface", lambda kind: kind)

from monai.inferers import sliding_window_inference
from monai.networks.blocks import Convolution
from monai.networks.nets import BasicUNet, UNet

__all__ = ["BasicUNet", "Convolution", "UNet", "sliding_window_inference"]
