"""What looks like the patient's own red marrow. The network cannot compare a place with the rest of the body."""

from collections.abc import Mapping

import numpy as np

from wbdwi.analysis.morphology import part_numbers
from wbdwi.analysis.skeleton import skeleton_at
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_SURE_BONE, _SPINE = 0.8, [number for number, name in enumerate(REGIONS, start=1) if name.endswith("spine")]
_FEWEST_MARROW_ML = 30.0
_HIGHEST_NORMAL_ADC_UM2_S = 660.0
_ADC_MARGIN_UM2_S, _SIGNAL_MARGIN = 120.0, 1.8  # how far a patch of normal marrow may lie above the rest
_MOST_OF_A_PIECE = 0.6  # then the remainder is its edge, where marrow mixes with disc or canal
_PART_OF_A_PIECE = 0.3  # less than this is noise within a true lesion
_MOSTLY_WATER = 0.3  # a fat fraction that red marrow does not have


def like_red_marrow(lesions: Voxels, maps: Mapping[str, Volume], fat_fraction: Volume | None) -> Voxels:
    """Those of the voxels that stand out from the healthy part of the spine neither in ADC nor in brightness."""
    if not lesions:
        return lesions
    adc, signal = maps["adc"], maps["relative_signal"]
    bone = skeleton_at(maps["skeleton_probability"], _SURE_BONE) - lesions
    spine = bone[np.isin(bone.values(maps["regions"]), _SPINE) & np.isfinite(bone.values(adc))]
    if spine.volume_ml < _FEWEST_MARROW_ML:
        return Voxels.none(lesions.grid)
    normal_adc, normal_signal = (np.nanmedian(spine.values(each)) for each in (adc, signal))
    if normal_adc > _HIGHEST_NORMAL_ADC_UM2_S:
        return Voxels.none(lesions.grid)
    is_alike = lesions.values(adc) < normal_adc + _ADC_MARGIN_UM2_S
    is_alike &= lesions.values(signal) < normal_signal * _SIGNAL_MARGIN
    if fat_fraction:
        is_alike &= ~(lesions.values(fat_fraction) < _MOSTLY_WATER)
    numbers = part_numbers(lesions)
    share = np.bincount(numbers, is_alike) / np.bincount(numbers)
    return lesions[np.where(share[numbers] > _MOST_OF_A_PIECE, True, is_alike & (share[numbers] > _PART_OF_A_PIECE))]
