"""Simulated Dixon exams of the pelvis and abdomen, with their truth."""

from dataclasses import dataclass

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.training.marrow.samples import draw_dixon_subject
from wbdwi.training.simulator.bones import BonyBody
from wbdwi.training.simulator.dixon_phantom import sample_dixon_phantom
from wbdwi.training.simulator.dixon_scanner import scan_dixon
from wbdwi.training.simulator.tissues import Tissue

STATIONS = ("pelvis", "abdomen")
_STATION_MM, _SLICE_MM, _FIELD_MM = 200.0, 5.0, (320.0, 416.0)
_LEAST_LUMBAR_ML = 150.0
_PURE = 0.95  # the share of marrow in a voxel whose fat fraction is marrow's own


@dataclass(frozen=True, eq=False)
class DixonStation:
    images: dict[str, Volume]
    marrow: Volume  # its share of each voxel
    regions: Volume
    fat_fraction: float | None  # the median of the marrow itself, without noise or neighbouring tissue


def has_pelvis_and_abdomen(body: BonyBody) -> bool:
    bones = body.bone[tuple(body.bone_indices.T)]
    lumbar_ml = np.count_nonzero(bones == Tissue.LUMBOSACRAL_SPINE) * 8 * body.surroundings.tissues.grid.voxel_ml
    return bool((bones == Tissue.PELVIS).any() and lumbar_ml >= _LEAST_LUMBAR_ML)


def simulate_stations(body: BonyBody, pixel_mm: float, rng: np.random.Generator) -> dict[str, DixonStation]:
    """One subject: the 20 cm below the iliac crest, and the 20 cm above it, as far as the body reaches."""
    if not has_pelvis_and_abdomen(body):
        raise InputError("A body has no labelled pelvis and lumbar spine.", "Choose bodies that have both.")
    subject, body_grid = draw_dixon_subject(body, rng), body.surroundings.tissues.grid
    hips = body.bone_indices[body.bone[tuple(body.bone_indices.T)] == Tissue.PELVIS]
    crest = body_grid.to_patient((np.percentile(hips[:, 0], 99), *np.median(hips[:, 1:], axis=0)))
    crest[:2] = body.surroundings.centre_mm[:2]
    crest = body_grid.centre_mm + (crest - body_grid.centre_mm) * subject.stretch
    shape = np.rint((_STATION_MM / _SLICE_MM, *np.divide(_FIELD_MM, pixel_mm))).astype(int).tolist()
    stations, seed = {}, rng.integers(2**62)
    for name, side in zip(STATIONS, (-1, 1), strict=True):
        grid = Grid.centred(shape, (_SLICE_MM, pixel_mm, pixel_mm), crest + np.array((0, 0, side * _STATION_MM / 2)))
        same_person = np.random.default_rng(seed)
        phantom = sample_dixon_phantom(body, subject, grid, same_person)
        pair = ("water", "fat")
        images = scan_dixon(phantom.water, phantom.fat, phantom.depth_mm, grid, pair, same_person, harsh=False)
        pure = (phantom.fat / (phantom.water + phantom.fat))[phantom.marrow >= _PURE]
        stations[name] = DixonStation(
            {contrast: Volume(image.numpy(), grid) for contrast, image in zip(pair, images, strict=True)},
            Volume(phantom.marrow.numpy(), grid),
            Volume(phantom.regions.byte().numpy(), grid),
            float(pure.median()) if len(pure) else None,
        )
    return stations
