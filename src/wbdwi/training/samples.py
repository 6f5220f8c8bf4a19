"""Simulated training batches: a new subject, scanner and protocol for every patch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from wbdwi.analysis.diffusion import computed_dwi, fit_adc
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.regions import REGIONS
from wbdwi.models.card import Architecture
from wbdwi.models.channels import dwi_channels
from wbdwi.models.inputs import soft_tissue_s0
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.phantom import sample_phantom
from wbdwi.training.simulator.scanner import Scanner, acquire_dwi, draw_scanner
from wbdwi.training.simulator.subject import draw_subject, varied

_PROTOCOLS = ((50, 900), (50, 600, 900), (50, 400, 800), (0, 800), (0, 100, 400, 800), (50, 1000), (0, 1000))
_THIN_SLAB_SLICES = 16


def draw_batch(
    bodies: Sequence[Body], architecture: Architecture, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    weights = np.array([len(body.marrow_indices) for body in bodies], float)
    chosen = rng.choice(len(bodies), shape[0], p=weights / weights.sum())
    inputs, targets = zip(*(_draw_patch(bodies[each], architecture, shape[1:], rng) for each in chosen), strict=True)
    return torch.stack(inputs), torch.stack(targets)


def _draw_patch(
    body: Body, architecture: Architecture, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    lesion_count = 0 if rng.random() < 0.3 else round(log_uniform(rng, 5, 150))
    diffuse = rng.random() < 0.08
    subject = draw_subject(body, rng, lesion_count=3 if diffuse else lesion_count, diffuse=diffuse)
    phantom = sample_phantom(varied(subject, rng), _draw_grid(body, architecture, shape, rng))
    images = acquire_dwi(phantom, _draw_scanner(rng, shape), _PROTOCOLS[rng.integers(len(_PROTOCOLS))], rng)
    if rng.random() < 0.2:
        _wrap_around(images, rng)
    adc, s0 = fit_adc(_with_motion(images, rng))
    if rng.random() < 0.25:
        s0[rng.integers(shape[0]) :] *= log_uniform(rng, 0.6, 1.6)  # a step that composing did not level
    inputs = dwi_channels(torch.tensor(adc), torch.tensor(s0), soft_tissue_s0(adc, s0) * log_uniform(rng, 0.7, 1.4))
    shares = [phantom.share(name) for name in architecture.outputs if name not in REGIONS]
    targets = torch.stack([*shares, phantom.regions().float()])
    if rng.random() < 0.15:  # a shift between stations that composing did not undo
        join, voxels = rng.integers(shape[0]), int(rng.choice((-3, -2, -1, 1, 2, 3)))
        for each in (inputs, targets):
            each[:, join:] = each[:, join:].roll(voxels, 2)
    return cut_short(inputs, targets, rng)


def _draw_scanner(rng: np.random.Generator, shape: Sequence[int]) -> Scanner:
    """The ghost of a spleen on the spine passes for disease, and is too rare to learn from unless it is sought."""
    scanner = draw_scanner(rng)
    if shape[0] > _THIN_SLAB_SLICES and rng.random() < 0.2:
        axis = int(rng.choice((1, 2)))
        return replace(scanner, fold_in=rng.uniform(0.4, 1.5), fold_in_below=rng.uniform(-0.9, 0.3), phase_axis=axis)
    return scanner


def cut_short(
    inputs: torch.Tensor, targets: torch.Tensor, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fields of view end anywhere, and inference pads them with zeros."""
    for axis, length in enumerate(inputs.shape[1:], start=1):
        if rng.random() < (0.8 if length <= _THIN_SLAB_SLICES else 0.3):
            cut = int(rng.integers(1, length // 3 + 2))
            start = 0 if rng.random() < 0.5 else length - cut
            inputs.narrow(axis, start, cut).zero_()
            targets.narrow(axis, start, cut).zero_()
    return inputs, targets


def _wrap_around(images: dict[float, np.ndarray], rng: np.random.Generator) -> None:
    """A hip or an arm beyond the field of view comes back in at the other side, bright from the coil beside it."""
    lowest = min(images)
    shape = np.array(images[lowest].shape)
    centre, radii = shape * rng.uniform(0.2, 0.8, 3), rng.uniform((15, 15, 15), (80, 50, 50))
    axis = rng.choice((1, 2), p=(0.3, 0.7))
    beyond = radii[axis] - rng.uniform(4, 15)
    centre[axis] = rng.choice((-beyond, shape[axis] + beyond))
    squared = sum(
        ((at - middle) / radius) ** 2
        for at, middle, radius in zip(np.ogrid[*map(slice, shape)], centre, radii, strict=True)
    )
    level, adc_um2_s = np.percentile(images[lowest], 65) * log_uniform(rng, 0.7, 5), rng.uniform(1000, 1700)
    texture = (np.flip(images[lowest], axis) / max(np.percentile(images[lowest], 65), 1)).clip(0.2, 2) ** rng.uniform(
        0, 0.5
    )
    wrapped = (np.clip((1 - squared) * rng.uniform(4, 20), 0, 1) * level * texture).astype(np.float32)
    for b_value, image in images.items():
        image += computed_dwi(np.array(adc_um2_s, np.float32), np.array(1, np.float32), b_value - lowest) * wrapped


def _with_motion(images: dict[float, np.ndarray], rng: np.random.Generator) -> dict[float, np.ndarray]:
    """Breathing blurs across slices, and eddy currents shift the highest b-value by part of a voxel."""
    if rng.random() < 0.3:
        side = np.float32(rng.uniform(0.03, 0.2))
        images = {
            b: (np.roll(each, 1, 0) + np.roll(each, -1, 0)) * side + each * (1 - 2 * side) for b, each in images.items()
        }
    if rng.random() < 0.3:
        high, share = images[max(images)], np.float32(rng.uniform(0, 0.5))
        high += (np.roll(high, rng.choice((-1, 1)), rng.choice((1, 2))) - high) * share
    return images


def _draw_grid(body: Body, architecture: Architecture, shape: Sequence[int], rng: np.random.Generator) -> Grid:
    thin = shape[0] <= _THIN_SLAB_SLICES
    # Thin slabs are mostly pelvic scans, and those are often angled.
    pelvic = len(body.pelvis_indices) > 0 and rng.random() < (0.6 if thin else 0.1)
    anchor = body.tissues.grid.to_patient(rng.choice(body.pelvis_indices if pelvic else body.marrow_indices))
    size_mm = np.multiply(shape, architecture.spacing_mm)[::-1]
    centre = anchor + rng.normal(0, 0.08, 3) * size_mm
    if pelvic:
        centre[2] -= rng.uniform(0, 70)
    middle = body.tissues.grid.to_patient(body.pelvis_indices[::50].mean(axis=0)) if pelvic else body.centre_mm
    pull = 0.9 if pelvic and thin else size_mm[:2] / 400 * rng.uniform(0.6, 1.3)
    centre[:2] += (middle - centre)[:2] * np.minimum(pull, 1)
    tilt_degrees = (rng.uniform(-38, 12) if thin and rng.random() < 0.6 else rng.normal(0, 6), *rng.normal(0, 4, 2))
    axes = Rotation.from_euler("xyz", tilt_degrees, degrees=True).as_matrix() @ AXIAL
    return Grid.centred(shape, architecture.spacing_mm, centre, axes)
