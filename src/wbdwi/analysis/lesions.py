"""Bone lesions: bright at high b, with the ADC of tumour, inside the skeleton."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wbdwi.analysis.diffusion import MUSCLE_ADC_UM2_S, computed_dwi
from wbdwi.analysis.statistics import label_lesions
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid

LESION_B_VALUE = 900.0
_MUSCLE_B900_PER_S0 = float(computed_dwi(np.array(MUSCLE_ADC_UM2_S), np.array(1.0), LESION_B_VALUE))
_MUSCLE_PROFILE_MM = 60.0
_FEWEST_MUSCLE_ML = 5.0
_NORMAL_MARROW_UM2_S = (300.0, 600.0)
_THIN_CORE_MM, _SOLID_CORE_MM = (0.0, 5.0, 5.0), (15.0, 5.0, 5.0)
_RIM_VOXELS = 2


@dataclass(frozen=True)
class LesionRule:
    threshold: float = 3.0  # signal at b900, as a multiple of muscle's
    min_volume_ml: float = 0.5
    adc_range_um2_s: tuple[float, float] = (600.0, 2000.0)
    core_adc_um2_s: tuple[float, float] = (650.0, 1600.0)
    above_marrow: float = 1.45  # how much brighter than the patient's normal marrow a thin core must be

    def __post_init__(self) -> None:
        if not (0 < self.threshold < 100 and 0 <= self.min_volume_ml < 1000):
            raise InputError(
                "The lesion threshold or the smallest lesion is out of range.",
                "Give a threshold between 0 and 100, and from 0 to 1000 ml.",
            )


def relative_signal(adc_um2_s: Volume, s0: Volume, muscle: Volume) -> Volume | None:
    """The computed b900 image as a multiple of muscle's at the same height; None if too little muscle is in view.

    Muscle's b900 is taken from its S0 and its known ADC, because the measured one lies near the noise floor.
    """
    grid = common_grid(adc_um2_s, s0, muscle)
    in_slices = [signal[inside & (signal > 0)] for signal, inside in zip(s0.array, muscle.array, strict=True)]
    counts = np.array([len(values) for values in in_slices], float)
    if counts.sum() * grid.voxel_ml < _FEWEST_MUSCLE_ML:
        return None
    logs = np.log([np.median(values) if len(values) else 1.0 for values in in_slices])
    sigma = _MUSCLE_PROFILE_MM / grid.spacing_mm[0]
    weight, total = (ndimage.gaussian_filter1d(each, sigma, mode="constant") for each in (counts, counts * logs))
    prior = 1e-3 * counts.mean()  # far from any muscle, the whole exam's level
    level = np.exp((total + prior * np.average(logs, weights=counts)) / (weight + prior)) * _MUSCLE_B900_PER_S0
    signal = computed_dwi(adc_um2_s.array, s0.array, LESION_B_VALUE)
    return s0.with_array(np.divide(signal, level.astype(np.float32)[:, None, None], out=signal))


def find_lesions(signal: Volume, adc_um2_s: Volume, skeleton: Volume, rule: LesionRule) -> Volume:
    grid = common_grid(signal, adc_um2_s, skeleton)
    bone_signal, bone_adc = signal.array[skeleton.array], adc_um2_s.array[skeleton.array]
    # Normal marrow's ADC lies between fat's and tumour's, so its brightness can be read however much disease there is.
    marrow = bone_signal[_within(bone_adc, _NORMAL_MARROW_UM2_S)]
    unlike_marrow = rule.above_marrow * float(np.percentile(marrow, 75)) if marrow.size else 0.0
    candidates = np.zeros(grid.shape, bool)
    candidates[skeleton.array] = (bone_signal >= rule.threshold) & _within(bone_adc, rule.adc_range_um2_s)

    thin, solid = _block(_THIN_CORE_MM, grid), _block(_SOLID_CORE_MM, grid)
    fewest = rule.min_volume_ml / grid.voxel_ml
    lesions = np.zeros(grid.shape, bool)
    labels, boxes = label_lesions(candidates)
    for label, box in enumerate(boxes, start=1):
        inside, brightness = labels[box] == label, signal.array[box]
        if inside.sum() < fewest:
            continue
        # Where bright marrow meets a disc or the canal, their mixture looks like tumour, but only as a thin sheet.
        viable = inside & _within(adc_um2_s.array[box], rule.core_adc_um2_s)
        core = ndimage.binary_opening(viable & (brightness >= unlike_marrow), thin) | ndimage.binary_opening(
            viable, solid
        )
        if core.any():
            inside &= brightness >= np.median(brightness[core]) / 2  # a blurred edge lies at half its height
            inside &= ndimage.binary_dilation(core, iterations=_RIM_VOXELS, mask=inside)
            parts, _ = label_lesions(inside)
            lesions[box] |= inside & (np.bincount(parts.ravel()) >= fewest)[parts]
    return Volume(lesions, grid)


def _block(size_mm: tuple[float, float, float], grid: Grid) -> np.ndarray:
    return np.ones(np.maximum(np.rint(size_mm / grid.spacing_mm), 1).astype(int), bool)


def _within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])
