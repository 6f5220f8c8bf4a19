"""Vertebral levels are counted from the sacrum or the skull, so they are given only where the view allows that."""

import numpy as np

from wbdwi.core.bones import BONES, SPINE_PARTS, VERTEBRAE, bone_number
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_LEAST_ANCHOR_ML = 15.0  # less is usually another bone, wrongly named
_LEAST_SECTION_MM2 = 50.0
_LONGEST_GAP_MM = 20.0  # more than a disc, and less than a vertebra with its discs
_WITHOUT_LEVELS = np.array([0, *(bone_number(name[0] if name in VERTEBRAE else name) for name in BONES)], np.uint8)


def with_countable_levels(bones: Volume, skeleton: Voxels) -> Volume:
    """The bone map, with C, T or L in place of each level that no unbroken spine joins to the sacrum or the skull."""
    grid, numbers = bones.grid, skeleton.values(bones)
    slices, slice_mm = skeleton.indices // (grid.shape[1] * grid.shape[2]), grid.spacing_mm[0]

    def volumes_ml(*names: str) -> np.ndarray:
        is_named = np.isin(numbers, list(map(bone_number, names)))
        return np.bincount(slices[is_named], minlength=grid.shape[0]) * grid.voxel_ml

    anchors_ml = [volumes_ml("sacrum"), volumes_ml("skull")]
    axial_ml = volumes_ml(*VERTEBRAE, *SPINE_PARTS) + sum(anchors_ml)
    solid = np.flatnonzero(1000 * axial_ml / slice_mm >= _LEAST_SECTION_MM2)
    is_countable = np.zeros(grid.shape[0], bool)
    for stretch in np.split(solid, np.flatnonzero((np.diff(solid) - 1) * slice_mm > _LONGEST_GAP_MM) + 1):
        if any(each[stretch].sum() >= _LEAST_ANCHOR_ML for each in anchors_ml):
            is_countable[stretch[0] : stretch[-1] + 1] = True
    array = bones.array.copy()
    for index in np.flatnonzero(~is_countable):
        array[index] = _WITHOUT_LEVELS[array[index]]
    return bones.with_array(array)
