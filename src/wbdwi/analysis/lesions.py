"""Bone lesions: bright at high b, with the ADC of tumour, inside the skeleton."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wbdwi.analysis.diffusion import MUSCLE_ADC_UM2_S, computed_dwi
from wbdwi.analysis.statistics import label_lesions
from wbdwi.core.volume import Volume, common_grid

LESION_B_VALUE = 900.0
_MUSCLE_B900_PER_S0 = float(computed_dwi(np.array(MUSCLE_ADC_UM2_S), np.array(1.0), LESION_B_VALUE))
_MUSCLE_PROFILE_MM = 60.0
_FEWEST_MUSCLE_ML = 5.0


@dataclass(frozen=True)
class LesionRule:
    threshold: float = 3.0  # signal at b900, as a multiple of muscle's
    adc_range_um2_s: tuple[float, float] = (650.0, 1500.0)
    min_volume_ml: float = 0.5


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
    return s0.with_array(
        computed_dwi(adc_um2_s.array, s0.array, LESION_B_VALUE) / level.astype(np.float32)[:, None, None]
    )


def find_lesions(signal: Volume, adc_um2_s: Volume, skeleton: Volume, rule: LesionRule) -> Volume:
    grid = common_grid(signal, adc_um2_s, skeleton)
    low, high = rule.adc_range_um2_s
    candidates = (
        skeleton.array & (signal.array >= rule.threshold) & (adc_um2_s.array >= low) & (adc_um2_s.array <= high)
    )
    labels, boxes = label_lesions(candidates)
    lesions = np.zeros(grid.shape, bool)
    for label, box in enumerate(boxes, start=1):
        inside = labels[box] == label
        if inside.sum() * grid.voxel_ml >= rule.min_volume_ml:
            lesions[box] |= inside
    return Volume(lesions, grid)
