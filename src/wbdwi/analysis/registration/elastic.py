"""A displacement field as an elastic body: how it yields to a force, and how it is kept from folding.

Fields have their components first, along the knots' own axes.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch.nn.functional import pad

from wbdwi.analysis.registration.transform import determinant

PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))  # of a symmetric tensor
_ROWS = ((0, 3, 4), (3, 1, 5), (4, 5, 2))
_LEAST_RATIO = 0.05
_UNFOLDING_STEPS = 200


class Springs:
    """One between each two neighbouring knots."""

    def __init__(self, stiffness: torch.Tensor, spacing_mm: Sequence[float]) -> None:
        self._constants = [
            torch.maximum(*_neighbours(stiffness, axis)) / step**2 for axis, step in enumerate(spacing_mm)
        ]
        self.diagonal = torch.zeros_like(stiffness)
        for axis, constants in enumerate(self._constants):
            for side in _neighbours(self.diagonal, axis):
                side += constants

    def pull(self, field: torch.Tensor) -> torch.Tensor:
        """The gradient of their energy."""
        total = field * self.diagonal
        for axis, constants in enumerate(self._constants):
            for side, other in zip(_neighbours(total, axis), _neighbours(field, axis)[::-1], strict=True):
                side.addcmul_(other, constants, value=-1)
        return total


def yielded(force: torch.Tensor, curvature: torch.Tensor, springs: Springs, steps: int) -> torch.Tensor:
    """The move at which the springs and the images' curvature balance the force, by conjugate gradients."""
    scale = 1 / (curvature[:3] + springs.diagonal)
    move, left = torch.zeros_like(force), force.clone()
    direction = left * scale
    size = _dot(left, direction)
    for _ in range(steps):
        response = springs.pull(direction)
        for row, places in zip(response, _ROWS, strict=True):
            for place, component in zip(places, direction, strict=True):
                row.addcmul_(curvature[place], component)
        length = size / _dot(direction, response)
        move.add_(direction, alpha=length)
        scaled = left.sub_(response, alpha=length) * scale
        size, before = _dot(left, scaled), size
        direction = scaled.add_(direction, alpha=size / before)
    return move


def least_volume_ratio(field: torch.Tensor, spacing_mm: Sequence[float], *, quick: bool = False) -> torch.Tensor:
    """At each knot, the least Jacobian determinant of the cells around it. `quick` checks two corners of each cell."""
    least = torch.full_like(field[0], torch.inf)
    for corner, ratio in _corner_ratios(
        field, spacing_mm, [(0, 0, 0), (1, 1, 1)] if quick else product((0, 1), repeat=3)
    ):
        torch.minimum(least[corner], ratio, out=least[corner])
    return least


def unfolded(field: torch.Tensor, spacing_mm: Sequence[float]) -> torch.Tensor:
    """Smoothed where it comes near to folding, until it nowhere does."""
    for step in range(_UNFOLDING_STEPS):
        tight = least_volume_ratio(field, spacing_mm) < _LEAST_RATIO
        if not tight.any():
            break
        share = smoothed(tight.float()[None], 1 + step // 10).mul_(8).clamp_(max=1)
        field = torch.lerp(field, smoothed(field), share)
    return field


def smoothed(channels: torch.Tensor, times: int = 1) -> torch.Tensor:
    for _ in range(times):
        padded = pad(channels, (1,) * 6, mode="replicate")
        for axis in range(3):
            padded = torch.add(*_neighbours(torch.add(*_neighbours(padded, axis)), axis))
        channels = padded.div_(64)
    return channels


def _corner_ratios(
    field: torch.Tensor, spacing_mm: Sequence[float], corners: Sequence[tuple[int, ...]] | Iterator[tuple[int, ...]]
) -> Iterator[tuple[tuple[slice, ...], torch.Tensor]]:
    edges = [field.diff(dim=axis + 1).div_(step) for axis, step in enumerate(spacing_mm)]
    for axis, edge in enumerate(edges):
        edge[axis] += 1
    for corner in corners:
        box = tuple(slice(1, None) if side else slice(-1) for side in corner)
        yield box, determinant(*(edge[:, *box[:axis], :, *box[axis + 1 :]] for axis, edge in enumerate(edges)))


def _neighbours(values: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
    length = values.shape[axis - 3] - 1
    return values.narrow(axis - 3, 0, length), values.narrow(axis - 3, 1, length)


def _dot(one: torch.Tensor, other: torch.Tensor) -> float:
    return float(one.ravel() @ other.ravel()) + 1e-30
