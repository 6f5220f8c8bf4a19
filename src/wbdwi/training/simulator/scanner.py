"""How a scanner turns a phantom into DWI and Dixon images, faults included."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from wbdwi.analysis.diffusion import MM2_PER_UM2
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.phantom import Phantom, merge_subslices

_DIXON_MUSCLE_SIGNAL = 200.0


@dataclass(frozen=True)
class Scanner:
    """Signals are multiples of muscle's S0, but for `muscle_signal`, which is that S0 as stored."""

    muscle_signal: float
    noise_floor: float
    noise_sd: float  # as a share of the floor; small where many magnitudes are averaged
    zeroes_background: bool
    blur_mm: float
    shading: Waves
    noise_shading: Waves
    surface_gain: float
    residual_fat: float
    failed_fat: float
    fat_failure: Waves
    fat_shift_mm: float
    ghost: float
    ghost_shift_mm: float
    fold_in: float  # of water too, where parallel imaging fails to unfold it
    phase_axis: int
    streak: float  # fat from beyond the field of view, folded in as thin bright sheets
    streak_sheets: Waves
    streak_patches: Waves
    fat_adc_um2_s: float
    fold_in_below: float = -1.3  # where `fat_failure` is lower than this: a tenth of the body


def draw_scanner(rng: np.random.Generator) -> Scanner:
    return Scanner(
        muscle_signal=log_uniform(rng, 30, 200),
        noise_floor=rng.uniform(0.12, 0.67) ** 2,
        noise_sd=log_uniform(rng, 0.08, 0.6),
        zeroes_background=rng.random() < 0.4,
        blur_mm=rng.uniform(0.6, 1.7),
        shading=Waves.draw(rng, (350, 900), rng.uniform(0.05, 0.22)),
        noise_shading=Waves.draw(rng, (200, 600), rng.uniform(0.05, 0.25)),
        surface_gain=log_uniform(rng, 0.1, 1.2),
        residual_fat=log_uniform(rng, 0.02, 0.35),
        failed_fat=log_uniform(rng, 0.5, 10) if rng.random() < 0.7 else 0.0,
        fat_failure=Waves.draw(rng, (120, 450)),
        fat_shift_mm=rng.uniform(-14, 14),
        ghost=rng.uniform(0.2, 1.2) if rng.random() < 0.7 else 0.0,
        ghost_shift_mm=rng.choice((-1, 1)) * rng.uniform(60, 150),
        fold_in=rng.uniform(0.3, 1.5) if rng.random() < 0.2 else 0.0,
        phase_axis=1 if rng.random() < 0.7 else 2,
        streak=log_uniform(rng, 0.7, 7) if rng.random() < 0.4 else 0.0,
        streak_sheets=Waves.draw(rng, (250, 600), rng.uniform(10, 25)),
        streak_patches=Waves.draw(rng, (100, 220)),
        fat_adc_um2_s=log_uniform(rng, 30, 300),
    )


def acquire_dwi(
    phantom: Phantom, scanner: Scanner, b_values: Sequence[float], rng: np.random.Generator, gain: float = 1.0
) -> dict[float, np.ndarray]:
    """Trace images as the scanner stores them: whole numbers, on a noise floor."""
    return {b_value: image.numpy() for b_value, image in dwi_tensors(phantom, scanner, b_values, rng, gain).items()}


def dwi_tensors(
    phantom: Phantom, scanner: Scanner, b_values: Sequence[float], rng: np.random.Generator, gain: float = 1.0
) -> dict[float, torch.Tensor]:
    """As `acquire_dwi`, on the phantom's device."""
    device = phantom.s0.device
    shading, noise_shading, fat_failure = (
        each.on(phantom.grid, device) for each in (scanner.shading, scanner.noise_shading, scanner.fat_failure)
    )
    depth_mm = merge_subslices(phantom.depth_mm).clamp_(min=0)
    sensitivity = shading.exp_() * (1 + scanner.surface_gain * (depth_mm / -45).exp_())
    fat = _fat_signal(phantom, scanner, fat_failure, depth_mm)
    if scanner.streak:
        fat += _streaks(phantom, scanner)
    folded = torch.sigmoid((scanner.fold_in_below - fat_failure) * 5).mul_(scanner.fold_in)
    floor = noise_shading.exp_().mul_(scanner.noise_floor)
    generator = _generator(device, rng)
    images = {}
    for b_value in b_values:
        water = merge_subslices((phantom.adc_um2_s * (-b_value * MM2_PER_UM2)).exp_().mul_(phantom.s0))
        if scanner.fold_in:
            water.addcmul_(_shifted(water, phantom, scanner, scanner.ghost_shift_mm), folded)
        signal = water.add_(fat, alpha=float(np.exp(-b_value * MM2_PER_UM2 * scanner.fat_adc_um2_s))).mul_(sensitivity)
        noise = _blurred(torch.randn(signal.shape, generator=generator, device=device), phantom, scanner.blur_mm / 2)
        magnitude = torch.hypot(_blurred(signal, phantom, scanner.blur_mm), floor)
        magnitude.addcmul_(noise, floor, value=scanner.noise_sd).abs_()
        if scanner.zeroes_background:
            magnitude.masked_fill_(depth_mm == 0, 0)
        images[b_value] = magnitude.mul_(gain * scanner.muscle_signal).round_()
    return images


def acquire_dixon(phantom: Phantom, scanner: Scanner, rng: np.random.Generator) -> dict[str, np.ndarray]:
    water, fat = (each.numpy() for each in dixon_tensors(phantom, scanner, 0.03, rng))
    images = {"water": water, "fat": fat, "in": water + fat, "opp": water - fat}
    return {name: np.rint(np.abs(image) * _DIXON_MUSCLE_SIGNAL) for name, image in images.items()}


def dixon_tensors(phantom: Phantom, scanner: Scanner, noise_sd: float, rng: np.random.Generator) -> list[torch.Tensor]:
    """Water and fat, as multiples of muscle's in-phase signal."""
    device = phantom.s0.device
    shading, generator = scanner.shading.on(phantom.grid, device).exp_(), _generator(device, rng)
    return [
        _blurred(merge_subslices(phantom.t1_weighted * share) * shading, phantom, 0.7).add_(
            torch.randn(phantom.grid.shape, generator=generator, device=device), alpha=noise_sd
        )
        for share in (1 - phantom.fat_fraction, phantom.fat_fraction)
    ]


def _generator(device: torch.device, rng: np.random.Generator) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(2**62)))


def _fat_signal(phantom: Phantom, scanner: Scanner, fat_failure: torch.Tensor, depth_mm: torch.Tensor) -> torch.Tensor:
    """Fat that escaped suppression: shifted along the phase axis, and folded in by parallel imaging."""
    fat = merge_subslices(phantom.fat_fraction * phantom.t1_weighted) / 2.2
    failed = fat * (depth_mm / -15).exp_() * torch.sigmoid((fat_failure - 1.0) * 4) * scanner.failed_fat
    ghost = _shifted(failed, phantom, scanner, scanner.ghost_shift_mm) * scanner.ghost
    return _shifted(fat * scanner.residual_fat + failed + ghost, phantom, scanner, scanner.fat_shift_mm)


def _streaks(phantom: Phantom, scanner: Scanner) -> torch.Tensor:
    sheets, patches = (
        each.on(phantom.grid, phantom.s0.device) for each in (scanner.streak_sheets, scanner.streak_patches)
    )
    return sheets.square_().clamp_(max=20).neg_().exp_() * torch.sigmoid((patches - 0.9) * 6) * scanner.streak


def _shifted(image: torch.Tensor, phantom: Phantom, scanner: Scanner, distance_mm: float) -> torch.Tensor:
    return image.roll(round(distance_mm / phantom.grid.spacing_mm[scanner.phase_axis]), scanner.phase_axis)


def _blurred(image: torch.Tensor, phantom: Phantom, sigma_mm: float) -> torch.Tensor:
    """In-plane blur by a three-point kernel of the given SD, as far as three points reach."""
    for axis in (1, 2):
        side = min((sigma_mm / phantom.grid.spacing_mm[axis]) ** 2 / 2, 0.3)
        image = (image.roll(1, axis) + image.roll(-1, axis)).mul_(side).add_(image, alpha=1 - 2 * side)
    return image
