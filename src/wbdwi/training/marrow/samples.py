"""Simulated Dixon slices for training: a new subject, scanner, plane and set of contrasts for each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import interpolate

from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.planes import PLANES
from wbdwi.models.card import Architecture
from wbdwi.models.marrow_inputs import CONTRAST_SETS, THREE_SLICES, as_pair, network_inputs
from wbdwi.training.marrow.recipes import CONTEXT
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.bones import BonyBody, with_bones
from wbdwi.training.simulator.dixon_phantom import sample_dixon_phantom
from wbdwi.training.simulator.dixon_scanner import scan_dixon
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.legs import draw_legs
from wbdwi.training.simulator.phantom import lookup
from wbdwi.training.simulator.subject import Subject, draw_subject
from wbdwi.training.simulator.tissues import STRUCTURES, Tissue

_CONTRAST_SHARES = (0.22, 0.04, 0.48, 0.13, 0.1, 0.03)  # of `CONTRAST_SETS`
_PLANE_SHARES = {"axial": 0.77, "coronal": 0.12, "sagittal": 0.11}
_SPINE_SCAN_SHARE = 0.35  # of the slices of a body that has a lumbar spine
_THICK_SLICE_GAIN = 2.0
_NO_BODY_SHARE = 0.025
_PAIRS_OF_LEGS = 4
_MEMBERS = STRUCTURES | {"fat": (Tissue.FAT,), "disc": (Tissue.DISC, Tissue.CARTILAGE)}
_CONTEXT_TABLE = torch.tensor([[each in _MEMBERS[name] for each in Tissue] for name in CONTEXT]).float()


def marrow_bodies(bodies: Sequence[Body]) -> list[BonyBody]:
    """With drawn legs among them."""
    rng = np.random.default_rng(0)
    return [with_bones(body) for body in (*bodies, *(draw_legs(rng) for _ in range(_PAIRS_OF_LEGS)))]


def draw_slices(
    bodies: Sequence[BonyBody], architecture: Architecture, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    weights = np.array([_weight(body) for body in bodies])
    chosen = rng.choice(len(bodies), shape[0], p=weights / weights.sum())
    inputs, targets = zip(*(_draw_slice(bodies[each], architecture, shape[1:], rng) for each in chosen), strict=True)
    return torch.cat(inputs), torch.stack(targets)


def _weight(body: BonyBody) -> float:
    """By the amount of bone; less where it is neither spine nor of a known region, as in drawn legs and CT."""
    return len(body.bone_indices) ** 0.8 * (1.0 if len(body.spine_indices) else 0.33)


def draw_dixon_subject(body: BonyBody, rng: np.random.Generator) -> Subject:
    """The paper's elastic transformation is a warp of the body here, so that nothing is interpolated twice."""
    subject = draw_subject(body.surroundings, rng, variation=1.3)
    ripples = (Waves.draw(rng, (50, 140), rng.uniform(0, 2)) for _ in range(3))
    return replace(
        subject,
        warp_mm=tuple(map(Waves.plus, subject.warp_mm, ripples)),
        added_fat_mm=log_uniform(rng, 1.5, 28),
        unlabelled_fat_level=rng.uniform(0.4, 3),  # higher than for DWI: a round island of fat would look like a femur
    )


def _draw_slice(
    body: BonyBody, architecture: Architecture, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    subject = draw_dixon_subject(body, rng)
    is_spine_scan = len(body.lumbar_indices) > 0 and rng.random() < _SPINE_SCAN_SHARE
    grid = _draw_grid(body, subject, architecture, shape, rng, is_spine_scan)
    contrasts = CONTRAST_SETS[rng.choice(len(CONTRAST_SETS), p=_CONTRAST_SHARES)]
    if is_spine_scan and rng.random() < 0.5:
        contrasts = ("water",)
    middle = grid.shape[0] // 2
    if rng.random() < _NO_BODY_SHARE:
        images = scan_dixon(*_test_object(grid, rng), grid, contrasts, rng)
        return network_inputs(as_pair(images, contrasts)[None]), torch.zeros(len(CONTEXT) + 2, *shape)
    phantom = sample_dixon_phantom(body, subject, grid, rng, 0.2 if is_spine_scan else 0.6)
    images = scan_dixon(phantom.water, phantom.fat, phantom.depth_mm, grid, contrasts, rng, spine_coil=is_spine_scan)
    context = [lookup(row, phantom.tissue[middle]) for row in _CONTEXT_TABLE]
    marrow = phantom.marrow[middle]
    if is_spine_scan:  # people outline a vertebra in every slice that shows it, even if it fills only a third
        marrow = (marrow + _THICK_SLICE_GAIN * (phantom.marrow.mean(dim=0) - marrow).clamp(min=0)).clamp(max=1)
    targets = torch.stack([marrow, *context, phantom.regions[middle].float()])
    if not is_spine_scan and rng.random() < 0.15:
        _speckle(images, (phantom.tissue == Tissue.FLUID) | (phantom.depth_mm.abs() < 8), rng)
    is_misnamed = contrasts in (("in",), ("fat",)) and rng.random() < 0.2  # a lone image's name is often a guess
    images = as_pair(images, (str(rng.choice(("water", "in"))),) if is_misnamed else contrasts)
    if len(contrasts) == 2 and rng.random() < 0.03:  # a fat-water swap
        images = images.flip(0)
    if rng.random() < 0.1:  # the first or last slice of a scan stands in for its missing neighbour
        images[:, rng.choice((0, -1))] = images[:, middle]
    for axis in (-2, -1):  # fields of view end anywhere, and inference pads them with zeros
        if rng.random() < 0.3:
            cut = int(rng.integers(1, min(shape[axis] // 4, 16)))
            start = rng.choice((0, shape[axis] - cut))
            for each in (images, targets):
                each.narrow(axis, start, cut).zero_()
    return network_inputs(images[None]), targets


def _speckle(images: torch.Tensor, where: torch.Tensor, rng: np.random.Generator) -> None:
    """A fit to several echoes fails in patches of fluid and skin, and leaves voxels of no signal or far too much."""
    patches, draws = (torch.from_numpy(rng.random(shape, np.float32)) for shape in ((1, 1, 1, 5, 5), where.shape))
    failed = where & (interpolate(patches, where.shape, mode="trilinear")[0, 0] > rng.uniform(0.4, 0.7))
    hot = float(images.mean()) * log_uniform(rng, 4, 40)
    images.masked_fill_(failed & (draws < 0.25), 0).masked_fill_(failed & (draws > rng.uniform(0.65, 0.9)), hot)


def _draw_grid(
    body: BonyBody,
    subject: Subject,
    architecture: Architecture,
    shape: Sequence[int],
    rng: np.random.Generator,
    is_spine_scan: bool,
) -> Grid:
    plane = str(rng.choice(list(_PLANE_SHARES), p=list(_PLANE_SHARES.values())))
    shares = (0.75, 0.1, 0.15) if plane == "sagittal" else (0.25, 0.4, 0.35)
    places = (body.spine_indices, body.hip_and_limb_indices, body.bone_indices)[rng.choice(3, p=shares)]
    places = places if len(places) else body.bone_indices
    if is_spine_scan:
        plane, places = "sagittal", body.lumbar_indices
    body_grid = subject.body.tissues.grid
    anchor = body_grid.to_patient(places[rng.integers(len(places))])
    anchor = body_grid.centre_mm + (anchor - body_grid.centre_mm) * subject.stretch
    axes = AXIAL[:, PLANES[plane]]
    spacing_mm = np.array([rng.uniform(3.0, 7.0), *architecture.spacing_mm[1:]])
    size_mm = np.array([0, *shape]) * spacing_mm
    # Wide fields of view are centred on the body, and narrow ones on anything.
    to_middle = (subject.body.centre_mm - anchor) * (1, 1, 0) @ axes
    offset = to_middle * np.minimum((size_mm / 340) ** 2, 1) + rng.normal(0, 0.09, 3) * size_mm
    offset[0] = rng.uniform(-28, 28) * rng.choice((1, 1, 1, 1.7)) if plane == "sagittal" else rng.normal(0, 6)
    offset[2] += rng.uniform(0, 60) * is_spine_scan
    degrees = rng.normal(0, 30 if rng.random() < 0.08 else 4 if is_spine_scan else 7, 3)
    turned = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ axes
    slices = 3 if architecture.inputs == THREE_SLICES else 1
    return Grid.centred((slices, *shape), spacing_mm, anchor + axes @ offset, turned)


def _test_object(grid: Grid, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Water, fat and depth of what is no body: noise, blotches, or a tank with vials in it."""
    rows, columns = (torch.linspace(-1, 1, length) for length in grid.shape[1:])
    signals = torch.zeros(2, *grid.shape)
    kind = rng.choice(("noise", "blotches", "tank"), p=(0.2, 0.2, 0.6))
    if kind == "blotches":
        coarse = torch.from_numpy(rng.random((1, 2, 2, *[rng.integers(4, 50)] * 2), np.float32))
        signals = interpolate(coarse, grid.shape, mode="trilinear")[0] ** rng.uniform(1, 3)
    for number in range(rng.integers(1, 14) if kind == "tank" else 0):
        radius = rng.uniform(0.04, 0.25) if number else rng.uniform(0.5, 1.1)
        (y, x), power = rng.uniform(-0.5, 0.5, 2) * (1 if number else 0.2), rng.choice((2, 2, 8))
        across = (columns - x) * grid.shape[2] / grid.shape[1]
        distance = ((rows[:, None] - y) ** power + across**power) ** (1 / power)
        signals *= distance > radius + rng.choice((0, 0.03))
        signals += (distance < radius) * torch.from_numpy(rng.random((2, 1, 1, 1), np.float32) ** 2 * 2)
    return signals[0], signals[1], torch.full(grid.shape, 50.0)
