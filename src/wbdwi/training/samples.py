"""Simulated training batches: a new subject, scanner and protocol for every patch."""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import interpolate

from wbdwi.analysis.diffusion import MM2_PER_UM2
from wbdwi.models.card import Architecture
from wbdwi.models.channels import dwi_channels, fat_channel
from wbdwi.models.devices import best_device
from wbdwi.models.inputs import soft_tissue_s0
from wbdwi.models.prediction import resized
from wbdwi.training.patch_faults import Images, cut_short, misplaced, with_motion, wrap_around
from wbdwi.training.patch_plans import THIN_SLAB_SLICES, Cohort, PatchPlan
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.phantom import CPU, Phantom, fill
from wbdwi.training.simulator.scanner import Scanner, dixon_tensors, draw_scanner, dwi_tensors

_PROTOCOLS = ((50, 900), (50, 600, 900), (50, 400, 800), (0, 800), (0, 100, 400, 800), (50, 1000), (0, 1000))
_DIXON_SHARE = 0.35
_BATCHES_AHEAD = 6
_planners_cohort: Cohort  # in a process that plans patches


class Simulator:
    """With an NVIDIA GPU the images are made on it, and on Linux other processes plan the patches ahead."""

    def __init__(self, bodies: Sequence[Body]) -> None:
        self._cohort = Cohort(bodies)
        self._device = best_device() if best_device().type == "cuda" else CPU
        self._planners: ProcessPoolExecutor | None = None
        self._ahead: dict[tuple[int, ...], deque[Future[PatchPlan]]] = {}
        if self._device != CPU and sys.platform == "linux":  # only forked processes share the bodies' memory
            count, fork = max(len(os.sched_getaffinity(0)) - 2, 1), multiprocessing.get_context("fork")
            self._planners = ProcessPoolExecutor(count, fork, _start_planner, (self._cohort,))

    def draw_batch(
        self, architecture: Architecture, shape: Sequence[int], rng: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        plans = [self._plan(tuple(shape), architecture.spacing_mm, rng) for _ in range(shape[0])]
        phantoms = (fill(plan.subject(self._cohort.bodies), plan.layout, self._device) for plan in plans)
        inputs, targets = zip(*(_patch(each, architecture, tuple(shape[1:]), rng) for each in phantoms), strict=True)
        return torch.stack(inputs), torch.stack(targets)

    def _plan(self, shape: tuple[int, ...], spacing_mm: Sequence[float], rng: np.random.Generator) -> PatchPlan:
        if self._planners is None:
            return self._cohort.plan(shape[1:], spacing_mm, rng)
        ahead = self._ahead.setdefault(shape, deque())
        while len(ahead) <= _BATCHES_AHEAD * shape[0]:
            ahead.append(self._planners.submit(_plan_ahead, shape[1:], spacing_mm, int(rng.integers(2**62))))
        return ahead.popleft().result()


def _start_planner(cohort: Cohort) -> None:
    global _planners_cohort
    _planners_cohort = cohort


def _plan_ahead(shape: Sequence[int], spacing_mm: Sequence[float], seed: int) -> PatchPlan:
    return _planners_cohort.plan(shape, spacing_mm, np.random.default_rng(seed))


def _patch(
    phantom: Phantom, architecture: Architecture, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    scanner = _draw_scanner(rng, shape)
    images = dwi_tensors(phantom, scanner, _PROTOCOLS[rng.integers(len(_PROTOCOLS))], rng)
    if rng.random() < 0.2:
        wrap_around(images, scanner.muscle_signal, rng)
    adc, s0 = fit_on_device(with_motion(images, rng))
    if rng.random() < 0.25:
        s0[rng.integers(len(s0)) :] *= log_uniform(rng, 0.6, 1.6)  # a step that composing did not level
    level = soft_tissue_s0(*(each[::2, ::3, ::3].cpu().numpy() for each in (adc, s0))) * log_uniform(rng, 0.75, 1.33)
    inputs = resized(dwi_channels(adc.mul_(rng.uniform(0.96, 1.04)), s0, level), shape)
    if "fat_fraction" in architecture.inputs:
        fat = _dixon_channel(phantom, scanner, shape, rng) if rng.random() < _DIXON_SHARE else inputs.new_zeros(shape)
        inputs = torch.cat([inputs, fat[None]])

    numbers = phantom.bone_numbers if architecture.names_bones else phantom.regions()
    numbers = interpolate(numbers[None, None].float(), shape, mode="nearest-exact")[0]
    targets = torch.cat([resized(phantom.shares(architecture.structures), shape), numbers]).half()
    if rng.random() < 0.15:  # a shift between stations that composing did not undo
        join, voxels = rng.integers(shape[0]), int(rng.choice((-3, -2, -1, 1, 2, 3)))
        for each in (inputs, targets):
            each[:, join:] = each[:, join:].roll(voxels, 2)
    return cut_short(inputs, targets, rng)


def _draw_scanner(rng: np.random.Generator, shape: Sequence[int]) -> Scanner:
    """Better and worse ones than usual too."""
    scanner = draw_scanner(rng)
    if rng.random() < 0.3:
        scanner = replace(scanner, noise_floor=log_uniform(rng, 0.02, 0.6), residual_fat=log_uniform(rng, 0.01, 0.7))
    if rng.random() < 0.12:
        scanner = replace(scanner, blur_mm=rng.uniform(0, 0.6), surface_gain=0.0, failed_fat=0.0, streak=0.0)
    # The ghost of a spleen on the spine passes for disease, and is too rare to learn from unless it is sought.
    if shape[0] > THIN_SLAB_SLICES and rng.random() < 0.15:
        axis = int(rng.choice((1, 2)))
        return replace(scanner, fold_in=rng.uniform(0.3, 1.2), fold_in_below=rng.uniform(-0.9, 0.3), phase_axis=axis)
    return scanner


def fit_on_device(images: Images) -> tuple[torch.Tensor, torch.Tensor]:
    """As `fit_adc`, which cannot run on a GPU."""
    b_values = np.array(list(images), float)
    leverages = (b_values - b_values.mean()) / (b_values.var() * len(b_values))
    logs = [image.log().nan_to_num_(neginf=torch.nan) for image in images.values()]
    slope = torch.stack([log * leverage for log, leverage in zip(logs, leverages, strict=True)]).sum(dim=0)
    return slope / -MM2_PER_UM2, (torch.stack(logs).mean(dim=0) - slope * b_values.mean()).exp_()


def _dixon_channel(
    phantom: Phantom, scanner: Scanner, shape: tuple[int, ...], rng: np.random.Generator
) -> torch.Tensor:
    water, fat = (each.abs_() for each in dixon_tensors(phantom, scanner, log_uniform(rng, 0.01, 0.12), rng))
    fat *= log_uniform(rng, 0.75, 1.6)  # T1 weighting favours fat
    total = water + fat
    fraction = (fat / total).masked_fill_(total < log_uniform(rng, 0.08, 0.35), torch.nan)
    return misplaced(resized(fat_channel(fraction)[None], shape)[0], rng)
