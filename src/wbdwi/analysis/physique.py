"""An exam as registration sees it: masks of the body's build, and tissue maps that are free of the scanner's scale.

| Channel | From | Is 1 in |
|---|---|---|
| inner, lean | either | what lies inside the subcutaneous fat; tissue that is mostly water |
| body, gas, fat, marrow | Dixon | the body; lungs and bowel gas; fat; a solid mix of fat and water |
| water, water_detail | Dixon | muscle, and more in the liver; the same, less its local mean |
| s0, s0_detail | DWI | fluid, and less in muscle; the same, less its local mean |
| bright | Dixon | the liver |
| skeleton, muscle, canal, organs | the network | those |
| spine, girdles, thorax, limbs | the network | those bones; the girdles are pelvis and skull |
| arms, known | either | the arms and the air around them; what a station covers |
| stiffness | either | about muscle; fat is softer, and bone stiffer |
"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from wbdwi.analysis.diffusion import MM2_PER_UM2
from wbdwi.analysis.pyramid import coarsened
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume, bounding_box

VOXEL_MM, _THICKEST_MM = 4.0, 6.0
_IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
_AIR_BELOW = 0.12  # of the typical signal in the body
_MARROW_FAT_FRACTION = (0.2, 0.35, 0.81, 0.88)
_SHADING_MM = 150.0
_LEAST_LEAN_ML = 100.0
_LEAST_ARM_OFFSET_MM, _LEAST_ARM_MM2 = 115.0, 1000.0
_BONE_GROUPS = {"spine": REGIONS[1:4], "girdles": ("skull", "pelvis"), "thorax": ("thorax",), "limbs": ("limbs",)}
Channels = dict[str, np.ndarray]


def dixon_channels(water: Volume, fat: Volume) -> tuple[Grid, Channels]:
    """NaN is where no station reaches."""
    fine, (in_water, in_fat, known) = coarsened(
        [*(each.with_array(np.fmax(each.array, 0)) for each in (water, fat)), _known(water)],
        (_working_mm(water.grid)[0], *np.maximum(water.grid.spacing_mm[1:], 2.5)),
        0,
    )
    total = in_water + in_fat
    tissue = (total / np.float32(_AIR_BELOW * _typical(total)) - 1).clip(0, 1)
    fraction = in_fat / np.maximum(total, 1e-20)
    low, whole_from, whole_to, high = _MARROW_FAT_FRACTION
    mixed = np.minimum((fraction - low) / (whole_from - low), (high - fraction) / (high - whole_to)).clip(0, 1)
    # Every border between fat and muscle is a mix too, but a thin one.
    marrow = _opened(mixed * tissue, (1, 3, 3))
    arrays = (tissue, tissue * (1 - fraction), in_water, marrow, known)
    grid, (tissue, lean, in_water, marrow, known) = coarsened(
        [Volume(each, fine) for each in arrays], _working_mm(water.grid), 0
    )
    body = enclosed(_opened(tissue > 0.5, (1, 2, 2)))
    muscular, inner = _muscular_and_inner(lean * body, grid)
    level = _levelled(in_water, muscular).clip(0, 2)
    return grid, {
        "known": known,
        "body": body,
        "inner": inner & body,
        "gas": inner * body * (1 - tissue),
        "lean": lean,
        "fat": tissue - lean,
        "marrow": marrow * inner,
        "water": level,
        "water_detail": _detail(level),
        "bright": (level - 1).clip(0, 0.5) * 2,
    }


def dwi_channels(adc_um2_s: Volume, s0: Volume, covered: Volume) -> tuple[Grid, Channels]:
    """Only signal that decays with b is used, since neither the noise floor nor ghosts of fat do."""
    decay = np.fmax(s0.array * -np.expm1(adc_um2_s.array.clip(0) * np.float32(-900 * MM2_PER_UM2)), 0)
    grid, (water, known) = coarsened([s0.with_array(decay), covered], _working_mm(s0.grid), 0)
    rough = water > 0.25 * _typical(np.minimum(water, np.percentile(water[::2, ::2, ::2], 90)))
    level = _levelled(water, rough)
    lean = (level * 1.6 - 0.5).clip(0, 1)
    signal = np.log1p(level.clip(0, 8)) / np.float32(2)
    inner = _muscular_and_inner(lean, grid)[1]
    return grid, {"known": known, "inner": inner, "lean": lean, "s0": signal, "s0_detail": _detail(signal)}


def network_channels(probabilities: Mapping[str, np.ndarray], regions: np.ndarray | None, exam: Grid) -> Channels:
    """The arrays fill the exam's box, with any voxels. `regions` are numbered as in a region map."""
    grid = exam.with_spacing(exam.size_mm / probabilities["skeleton"].shape)
    arrays = dict(probabilities)
    if regions is not None:
        for name, members in _BONE_GROUPS.items():
            arrays[name] = probabilities["skeleton"] * np.isin(("", *REGIONS), members).take(regions)
    return dict(
        zip(arrays, coarsened([Volume(each, grid) for each in arrays.values()], _working_mm(exam), 0)[1], strict=True)
    )


def physique(grid: Grid, channels: Mapping[str, np.ndarray]) -> dict[str, Volume]:
    """Cut to the body, with its arms."""
    box = bounding_box(channels.get("body", channels["inner"]), margin=4)
    arrays: Channels = {name: np.ascontiguousarray(each[box], np.float32) for name, each in channels.items()}
    arrays["arms"] = arms(channels["inner"][box]).astype(np.float32)
    arrays["stiffness"] = 0.6 + 0.6 * arrays["lean"] + 0.8 * arrays.get("skeleton", arrays.get("marrow", 0))
    grid = grid.window([part.start for part in box], arrays["arms"].shape)
    return {name: Volume(each, grid) for name, each in arrays.items()}


def enclosed(mask: np.ndarray) -> np.ndarray:
    """What has some of the mask to its front, back, left and right. Unlike filling holes, it survives gaps."""
    within = np.ones_like(mask)
    for axis in (1, 2):
        within &= np.logical_or.accumulate(mask, axis)
        within &= np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return within


def arms(inner: np.ndarray) -> np.ndarray:
    """In each slice, what lies far to the side of a larger part: of the trunk, the head or a thigh."""
    parts, count = ndimage.label(_opened(inner, (1, 5, 5)), _IN_SLICE)
    slices, _, columns = where = np.nonzero(parts)
    if not count:
        return np.zeros_like(inner)
    numbers = parts[where]
    areas = np.bincount(numbers).clip(min=1)
    offsets_mm = np.bincount(numbers, columns - np.median(columns)) / areas * VOXEL_MM
    heights = np.zeros(count + 1, int)
    heights[numbers] = slices
    is_arm = np.zeros(count + 1, bool)
    for part in np.flatnonzero((np.abs(offsets_mm) > _LEAST_ARM_OFFSET_MM) & (areas * VOXEL_MM**2 > _LEAST_ARM_MM2)):
        beside = (heights == heights[part]) & (areas > 0.7 * areas[part])
        inwards_mm = (offsets_mm[part] - offsets_mm[beside]) * np.sign(offsets_mm[part])
        is_arm[part] = ((inwards_mm > 50) & (inwards_mm < abs(offsets_mm[part]) + 50)).any()
    found = _opened(is_arm[parts], (10, 1, 1))  # a stray muscle parts from the trunk for a few slices only
    trunk = ~is_arm[parts] & (parts > 0)
    return ndimage.maximum_filter(found, (5, 13, 13)) & ~ndimage.maximum_filter(trunk, (1, 3, 3))


def _working_mm(exam: Grid) -> tuple[float, float, float]:
    return float(np.clip(exam.spacing_mm[0], VOXEL_MM, _THICKEST_MM)), VOXEL_MM, VOXEL_MM


def _known(image: Volume) -> Volume:
    return image.with_array(np.isfinite(image.array))


def _typical(signal: np.ndarray) -> float:
    sample = signal[::2, ::2, ::2]
    return max(float(sample[sample >= sample.mean(dtype=float)].mean()), 1e-20)


def _muscular_and_inner(lean: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    muscular = _opened(lean > 0.55, (1, 2, 2))  # without the skin
    if np.count_nonzero(muscular) * grid.voxel_ml < _LEAST_LEAN_ML:
        raise InputError("No body was found in the images.", "Give an exam of the trunk.")
    return muscular, enclosed(ndimage.grey_closing(muscular, 5))


def _levelled(signal: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """As a multiple of the tissue's signal nearby, which takes out the coils' shading."""
    usual = float(np.median(signal[tissue])) if tissue.any() else 1.0
    grid = Grid.centred(signal.shape, VOXEL_MM)
    counted = np.minimum(signal, 1.5 * usual) * tissue
    _, (total, weight) = coarsened([Volume(counted, grid), Volume(tissue, grid)], _SHADING_MM / 4, 1.3)
    coarse = (total + 0.01 * usual) / (weight + 0.01)
    return signal / Volume(coarse, grid.with_spacing(_SHADING_MM / 4)).resampled(grid, fill=usual).array


def _detail(image: np.ndarray) -> np.ndarray:
    return image - ndimage.uniform_filter(image, 7)


def _opened(values: np.ndarray, block: tuple[int, int, int]) -> np.ndarray:
    """As scipy's grey opening, but several times faster for small blocks."""
    if (np.less(values.shape, block)).any():
        return np.zeros_like(values)
    result = values
    steps = np.repeat(range(3), np.subtract(block, 1))
    for axis in steps:
        result = np.minimum(result[*_cut(axis, 0, -1)], result[*_cut(axis, 1, None)])
    result = np.pad(result, [(side - 1, side - 1) for side in block])
    for axis in steps:
        result = np.maximum(result[*_cut(axis, 0, -1)], result[*_cut(axis, 1, None)])
    return result


def _cut(axis: int, start: int, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))
