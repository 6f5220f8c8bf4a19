"""The skeleton paper's residual U-Net. It has the weights of MONAI's `UNet`, which takes a second to import."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import nn
from torch.backends import mkldnn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def unet(inputs: int, outputs: int, channels: Sequence[int], dropout: float, *, is_top: bool = True) -> nn.Sequential:
    """The way down, the levels below it, and the way up."""
    width, *below = channels
    down = _Residual(inputs, width, dropout, units=2, stride=2)
    if len(below) > 1:
        lower: nn.Module = unet(width, width, below, dropout, is_top=False)
    else:
        lower = _Residual(width, below[0], dropout, units=2)
    joined = width + (width if len(below) > 1 else below[0])
    doubling = _Unit(nn.ConvTranspose3d(joined, outputs, 3, stride=2, padding=1, output_padding=1), dropout)
    up = _Residual(outputs, outputs, None if is_top else dropout, units=1)
    return nn.Sequential(down, _Skip(lower), nn.Sequential(doubling, up))


def fold_batch_norm(network: nn.Module) -> None:
    """For inference only: each unit then writes its output once instead of three times."""
    for unit in list(network.modules()):
        if isinstance(unit, _Unit) and isinstance(unit.adn, nn.Sequential):
            norm, _, activation = unit.adn.children()
            assert isinstance(norm, nn.BatchNorm3d) and isinstance(activation, nn.PReLU)
            unit.conv = fuse_conv_bn_eval(unit.conv, norm, transpose=unit.conv.transposed)
            unit.adn = nn.LeakyReLU(activation.weight.item(), inplace=True)


class Convolution(nn.Conv3d):
    """For a single thin input in fp32, torch passes over oneDNN for a routine that is ten times slower."""

    def _conv_forward(self, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        if self.training or not (input.is_cpu and input.dtype == torch.float32 and mkldnn.is_available()):
            return super()._conv_forward(input, weight, bias)
        return torch.mkldnn_convolution(input, weight, bias, (1, 1, 1), self.stride, self.dilation, 1)


class _Unit(nn.Module):
    """Without a `dropout` rate, the convolution alone."""

    def __init__(self, convolution: nn.Conv3d | nn.ConvTranspose3d, dropout: float | None) -> None:
        super().__init__()
        self.conv = convolution
        self.adn: nn.Module = nn.Identity()
        if dropout is not None:
            norm = nn.BatchNorm3d(convolution.out_channels)
            self.adn = nn.Sequential(OrderedDict(N=norm, D=nn.Dropout(dropout), A=nn.PReLU()))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.adn(self.conv(x))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, dropout: float | None, *, units: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Sequential()
        for number in range(units):
            convolution = Convolution(outputs if number else inputs, outputs, 3, 1 if number else stride, padding=1)
            self.conv.add_module(f"unit{number}", _Unit(convolution, dropout))
        self.residual: nn.Module = nn.Identity()
        if stride > 1:
            self.residual = Convolution(inputs, outputs, 3, stride, padding=1)
        elif inputs != outputs:
            self.residual = nn.Conv3d(inputs, outputs, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x).add_(self.residual(x))


class _Skip(nn.Module):
    def __init__(self, submodule: nn.Module) -> None:
        super().__init__()
        self.submodule = submodule

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.submodule(x)], dim=1)
