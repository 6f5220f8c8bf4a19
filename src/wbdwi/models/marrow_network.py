"""The uncertainty paper's 2-D U-Net, split where its first dropout is, so that what comes before runs only once."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch.nn import Conv2d, ConvTranspose2d, LeakyReLU, ModuleList, Sequential
from torch.nn.functional import batch_norm, interpolate, leaky_relu

from wbdwi.models.card import Architecture

DROPOUT_LAYERS = 3  # after the deepest levels of the encoder
FINE_OUTPUTS = ("marrow", "variance")  # the others are context and regions, at half the resolution
_SLOPE = 0.1
_PRIOR_LOGIT = -3.0


class InstanceNorm(torch.nn.InstanceNorm2d):
    """The same numbers, but channels stay last in memory, which is several times faster on a CPU."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = images.movedim(1, -1).flatten(1, 2)
        normed = [batch_norm(each, None, None, self.weight, self.bias, training=True) for each in pixels]
        return torch.stack(normed).unflatten(1, images.shape[2:]).movedim(-1, 1)


def _convolution(given: int, made: int, stride: int = 1) -> Sequential:
    """Convolution, norm and activation. Stored weights go by these parts' names, which are those of MONAI's block."""
    norm_and_activation = Sequential(OrderedDict(N=InstanceNorm(made, affine=True), A=LeakyReLU(_SLOPE)))
    return Sequential(OrderedDict(conv=Conv2d(given, made, 3, stride, padding=1, bias=False), adn=norm_and_activation))


class MarrowNetwork(torch.nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, self.dropout = architecture.channels, architecture.dropout
        self.dropped_widths = widths[-DROPOUT_LAYERS:]
        self.first_dropped = len(widths) - DROPOUT_LAYERS
        self.encoder = ModuleList(
            Sequential(_convolution(given, made, 2 if level else 1), _convolution(made, made))
            for level, (given, made) in enumerate(pairwise((len(architecture.inputs), *widths)))
        )
        self.narrowing = ModuleList(Conv2d(deep, shallow, 1, bias=False) for shallow, deep in pairwise(widths[1:]))
        self.decoder = ModuleList(_convolution(width, width) for width in widths[1:-1])
        self.last_step = ConvTranspose2d(widths[1], widths[0], 2, stride=2)
        fine_count = sum(name in FINE_OUTPUTS for name in architecture.outputs)
        self.fine = Conv2d(widths[0], fine_count, 1)
        self.coarse = Conv2d(widths[1], len(architecture.outputs) - fine_count, 1)
        torch.nn.init.constant_(self.fine.get_parameter("bias"), _PRIOR_LOGIT)

    def draw_dropout(self, count: int, generator: torch.Generator | None = None) -> list[torch.Tensor]:
        """For each dropout layer, `count` sets of factors. Whole channels drop, so a pass is one coherent opinion."""
        return [
            (torch.rand(count, width, 1, 1, generator=generator) >= self.dropout) / (1 - self.dropout)
            for width in self.dropped_widths
        ]

    def shared(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        """The features of the levels that no dropout precedes."""
        levels = [inputs]
        for block in self.encoder[: self.first_dropped + 1]:
            levels.append(block(levels[-1]))
        return levels[1:]

    def sampled(self, shared: Sequence[torch.Tensor], dropout: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        """One pass: the fine outputs, and the features that `coarse` reads."""
        levels = list(shared)
        for level, factors in enumerate(dropout, start=self.first_dropped):
            if level == len(levels):
                levels.append(self.encoder[level](levels[-1]))
            levels[level] = levels[level] * factors.to(levels[level])
        features = levels.pop()
        for narrow, block in zip(self.narrowing[::-1], self.decoder[::-1], strict=True):
            features = block(interpolate(narrow(features), scale_factor=2).add_(levels.pop()))
        return self.fine(leaky_relu(self.last_step(features).add_(levels.pop()), _SLOPE, inplace=True)), features

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        fine, features = self.sampled(self.shared(inputs), self.draw_dropout(len(inputs)))
        return fine, self.coarse(features)
