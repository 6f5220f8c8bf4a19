"""Smooth random fields. They are functions of position, so overlapping stations agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
import torch
from scipy import ndimage

from wbdwi.core.geometry import Grid

TEXTURE_SIDE = 64
_WAVES = 6
_COARSE_STEP_MM = 16


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Waves:
    """A sum of plane waves, with mean 0."""

    frequencies: np.ndarray
    phases: np.ndarray
    heights: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, wavelength_mm: tuple[float, float], sd: float = 1.0) -> Waves:
        directions = rng.normal(size=(3, _WAVES))
        directions /= np.linalg.norm(directions, axis=0)
        frequencies = 2 * np.pi * directions / rng.uniform(*wavelength_mm, _WAVES)
        return cls(frequencies, rng.uniform(0, 2 * np.pi, _WAVES), np.full(_WAVES, sd * np.sqrt(2 / _WAVES)))

    def plus(self, other: Waves) -> Waves:
        return Waves(*map(np.hstack, zip(astuple(self), astuple(other), strict=True)))

    def __call__(self, position_mm: np.ndarray) -> np.ndarray:
        return np.sin(position_mm @ self.frequencies + self.phases) @ self.heights

    def on(self, grid: Grid, device: torch.device) -> torch.Tensor:
        """At every voxel. A plane wave is a product of one wave along each axis, so this is one matrix product."""
        steps = grid.steps_mm.T @ self.frequencies
        z, y, x = (
            np.exp(1j * np.arange(length)[:, None] * step) for length, step in zip(grid.shape, steps, strict=True)
        )
        z *= self.heights * np.exp(1j * (grid.origin_mm @ self.frequencies + self.phases))
        planes = torch.from_numpy((z[:, None] * y).astype(np.complex64).view(np.float32))
        columns = torch.from_numpy((1j * x.conj()).astype(np.complex64).view(np.float32))  # picks the imaginary part
        return planes.to(device) @ columns.to(device).T


def sample_smooth(function: Callable[[np.ndarray], np.ndarray], grid: Grid) -> torch.Tensor:
    """A smooth function of position, with its values on the last axis, as (values, *grid.shape)."""
    return between_knots(torch.from_numpy(at_knots(function, grid)), grid.shape)


def at_knots(function: Callable[[np.ndarray], np.ndarray], grid: Grid) -> np.ndarray:
    """The function on a coarse lattice over the grid, with its values on the first axis."""
    knots = np.ceil(grid.size_mm / _COARSE_STEP_MM).astype(int) + 1
    index = np.meshgrid(*[np.linspace(0, n - 1, k) for n, k in zip(grid.shape, knots, strict=True)], indexing="ij")
    return np.moveaxis(function(grid.to_patient(np.stack(index, axis=-1))), -1, 0).astype(np.float32)


def between_knots(values: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    for axis, length in enumerate(shape, start=1):
        # A matrix product for each axis is several times faster than trilinear interpolation.
        count, device = values.shape[axis], values.device
        distance = torch.linspace(0, count - 1, length, device=device)[:, None] - torch.arange(count, device=device)
        values = (values.movedim(axis, -1) @ (1 - distance.abs()).clamp(min=0).T).movedim(-1, axis)
    return values.contiguous()


@cache
def textures(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Two flattened periodic noise cubes of unit SD: fine mottle, and coarse shapes drawn out head to foot."""
    rng = np.random.default_rng(0)

    def cube(sigma: float | tuple[float, ...]) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(TEXTURE_SIDE,) * 3), sigma, mode="wrap")
        return (field - field.mean()) / field.std()

    fine, coarse = (cube(1.2) + cube(4.0)) / np.sqrt(2), cube((9, 4, 4))
    return torch.from_numpy(fine).float().ravel().to(device), torch.from_numpy(coarse).float().ravel().to(device)
