"""Dixon stations made ready for the marrow network, and how far to trust what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wbdwi.analysis.dixon import fat_fraction, repair_swaps
from wbdwi.analysis.stations import compose
from wbdwi.core.exam import Notice, Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

MARROW_THRESHOLD = 0.5
_FINE_VOXELS = 30_000_000  # a larger exam is worked on with larger pixels,
_LARGEST_PIXEL_MM = 2.0  # but none larger than the network's
_FRACTION_STEPS = 1024
_FEWEST_ML = 3.0
_SURE, _LEAST_SURE_SHARE = 0.8, 0.07  # real bodies lie above 0.1, and noise, phantoms and brain DWI at 0.05 or below
_LEAST_MUSCLE_TO_MARROW = 0.2  # a narrow slab along the spine has less muscle than marrow
_FATTIEST_MUSCLE, _ENOUGH_MUSCLE_MM2 = 0.6, 500.0
_IS_SOUND = "sound"  # as an image, so that it is composed with the others
_COMPOSING_MESSAGES = {
    "station-gap": "There is a gap between the Dixon stations. Marrow there is not counted.",
    "missing-slices": "Some Dixon slices are missing. Marrow there is not counted.",
}


@dataclass(frozen=True, eq=False)
class DixonImages:
    images: dict[str, Volume]  # on one grid; 0 where no station reaches
    fat_fraction: Volume | None
    notices: list[Notice]


def prepare_dixon(stations: Sequence[Station[str]], *, is_axial: bool) -> DixonImages:
    """Swaps are looked for in whole cross-sections, which only axial scans have."""
    voxels = sum(int(np.prod(station.grid.shape)) for station in stations)
    has_pair = {"water", "fat"} <= stations[0].images.keys()
    prepared, notices = [], []
    for number, station in enumerate(stations, start=1):
        images = {name: _binned(image, voxels) for name, image in station.images.items()}
        if has_pair and is_axial:
            repaired, found = repair_swaps(Station(images), number)
            notices += found
            is_sound = np.isfinite(repaired.images["water"].array)
            for name in ("water", "fat"):  # marrow is still to be found where its fat fraction is in doubt
                images[name] = images[name].with_array(
                    np.where(is_sound, repaired.images[name].array, images[name].array)
                )
            images[_IS_SOUND] = images["water"].with_array(is_sound.astype(np.float32))
        prepared.append(Station(images))
    composed = compose(prepared, shift=False)
    codes = {notice.code for notice in composed.notices}
    notices += [Notice(f"marrow-{code}", text) for code, text in _COMPOSING_MESSAGES.items() if code in codes]
    images = composed.images
    for image in images.values():
        np.nan_to_num(image.array, copy=False, posinf=0, neginf=0)
    sound = images.pop(_IS_SOUND, None)
    if not has_pair:
        return DixonImages(images, None, [*notices, _no_fat_fraction(images)])
    fraction = np.rint(fat_fraction(images["water"].array, images["fat"].array) * _FRACTION_STEPS) / _FRACTION_STEPS
    if sound is not None:
        fraction[sound.array == 0] = np.nan
    return DixonImages(images, images["water"].with_array(fraction), notices)


def exclude_fatty_muscle(fraction: Volume, muscle: Volume, slice_axis: int) -> list[Notice]:
    """Takes the fat fraction from the slices in which muscle reads as fat: water and fat are swapped there."""
    pixel_mm2 = np.prod(np.delete(fraction.grid.spacing_mm, slice_axis))
    in_muscle = fraction.array[(muscle.array > 0) & np.isfinite(fraction.array)]
    is_all_swapped, count = in_muscle.size > 0 and np.median(in_muscle) > 0.5, 0
    for values, inside in zip(*(np.moveaxis(each.array, slice_axis, 0) for each in (fraction, muscle)), strict=True):
        known = values[(inside > 0) & np.isfinite(values)]
        if is_all_swapped or (known.size * pixel_mm2 >= _ENOUGH_MUSCLE_MM2 and np.median(known) > _FATTIEST_MUSCLE):
            values[:], count = np.nan, count + 1
    message = (
        f"Muscle reads as fat in {count} slice{'s' * (count != 1)}, so water and fat may be swapped there, "
        "and there is no marrow fat fraction for them. Check which image is which."
    )
    return [Notice("marrow-swap-excluded", message)] if count else []


def doubt_about_marrow(probability: Volume, muscle: Volume) -> str | None:
    """Why the mask cannot be relied on, if it cannot."""
    possible = probability.array[probability.array > 1 - _SURE]
    voxels = np.count_nonzero(possible >= MARROW_THRESHOLD)
    if voxels * probability.grid.voxel_ml < _FEWEST_ML:
        return "almost no marrow was recognised"
    if np.mean(possible > _SURE) < _LEAST_SURE_SHARE:
        return "the network is unsure of most of what might be marrow"
    if np.count_nonzero(muscle.array) < _LEAST_MUSCLE_TO_MARROW * voxels:
        return "there is hardly any muscle beside it, unlike in a body"
    return None


def _no_fat_fraction(images: dict[str, Volume]) -> Notice:
    if {"in", "opp"} <= images.keys():
        message = (
            "There is no marrow fat fraction: magnitude in- and opposed-phase images cannot tell 30 % fat from 70 %, "
            "and marrow may be either. Export the water and the fat images."
        )
    else:
        message = "There is no marrow fat fraction: it needs the water and the fat image of each station."
    return Notice("marrow-no-fat-fraction", message)


def _binned(image: Volume, exam_voxels: int) -> Volume:
    """The mean of blocks of voxels. A last row or column that fills no block is dropped."""
    grid = image.grid
    side = int(np.ceil(np.sqrt(exam_voxels / _FINE_VOXELS)))
    factors = np.clip(_LARGEST_PIXEL_MM // (grid.spacing_mm - 1e-3), 1, np.minimum(side, grid.shape)).astype(int)
    if (factors == 1).all():
        return image
    shape = np.array(grid.shape) // factors
    total = np.zeros(shape, np.float32)
    for start in np.ndindex(*factors):
        total += image.array[tuple(map(slice, start, shape * factors, factors))]
    total /= factors.prod()
    return Volume(total, Grid.from_steps(shape.tolist(), grid.steps_mm * factors, grid.to_patient((factors - 1) / 2)))
