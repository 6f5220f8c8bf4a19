"""Where a finding lies: its relation to bone, which bone, and which side."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wbdwi.analysis.marks import BONE, POSSIBLE_LESION, has_mark, marked, soft_tissue_kind
from wbdwi.analysis.morphology import block_of, grouped
from wbdwi.core.bones import BONES, PAIRED_BONES, SPINE_PARTS, VERTEBRAE, bone_number
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_OUTLINE_ERROR_MM = 4.0  # of a bone's outline, and never under a voxel
_LEAST_OUTSIDE_ML, _LEAST_OUTSIDE_SHARE = 0.5, 0.05  # of a paramedullary lesion, beyond that error
_LEAST_BONE_SHARE = 0.3
_MIDLINE_WITHIN_MM = 10.0  # for what lies outside bone
_LEAST_AXIAL_SECTION_MM2 = 200.0
_LEAST_PAIR_WIDTH_MM = 120.0  # wider than one hip bone or femur
_AXIAL_BONES = ("skull", *VERTEBRAE, *SPINE_PARTS, "sacrum")


@dataclass(frozen=True)
class Place:
    kind: str | None = None  # bone, paramedullary, node, viscus or other
    bone: str | None = None
    side: str | None = None


class Places:
    """One exam's bones, ready to place any finding among them."""

    def __init__(self, bones: Volume, marks: Volume) -> None:
        self._bones, self._marks = bones, marks
        self._midline = _midline(marked(marks, BONE), bones)
        self._margin = np.array(block_of(_OUTLINE_ERROR_MM, bones.grid))

    def of(self, finding: Voxels, added_bone: Voxels) -> Place:
        """`added_bone` is what a reader has added to the skeleton."""
        if kind := soft_tissue_kind(finding, self._marks):
            return Place(kind, None, self._side(finding, _MIDLINE_WITHIN_MM))
        start = np.maximum(finding.positions.min(axis=1) - self._margin, 0)
        box = tuple(map(slice, start, finding.positions.max(axis=1) + self._margin + 1))
        own, bone = tuple(finding.positions - start[:, None]), (self._marks.array[box] & BONE) > 0
        bone[own] |= finding.among(added_bone)
        is_in_bone = bone[own]
        is_at_bone = is_in_bone if is_in_bone.all() else ndimage.maximum_filter(bone, 2 * self._margin + 1)[own]
        if np.mean(is_at_bone | has_mark(finding, self._marks, POSSIBLE_LESION)) < _LEAST_BONE_SHARE:
            return Place("other", None, self._side(finding, _MIDLINE_WITHIN_MM))

        outside_ml = np.count_nonzero(~is_at_bone) * finding.grid.voxel_ml
        has_grown_out = outside_ml >= max(_LEAST_OUTSIDE_ML, _LEAST_OUTSIDE_SHARE * finding.volume_ml)
        # A mass is named after the bone that it has grown out of, and not after those that it comes near.
        names = self._bones.array[box]
        name = _commonest(names[own][is_in_bone]) or _commonest(names[own]) or _commonest(names.ravel())
        if name is None:
            side = self._side(finding, _MIDLINE_WITHIN_MM)
        else:
            side = self._side(finding, 0) if name in (*PAIRED_BONES, "other") else "midline"
        return Place("paramedullary" if has_grown_out and is_at_bone.any() else "bone", name, side)

    def _side(self, finding: Voxels, midline_within_mm: float) -> str | None:
        if self._midline is None:
            return None
        slices, _, columns = finding.positions
        leftwards_mm = np.mean(columns - self._midline[slices]) * finding.grid.spacing_mm[2]
        return "midline" if abs(leftwards_mm) < midline_within_mm else "left" if leftwards_mm > 0 else "right"


def _commonest(numbers: np.ndarray) -> str | None:
    counts = np.bincount(numbers)[1:]
    return BONES[counts.argmax()] if counts.any() else None


def _midline(bone: Voxels, bones: Volume) -> np.ndarray | None:
    """A column for each slice: that of the spine or skull, or below the sacrum the middle between hips or thighs."""
    grid, numbers = bone.grid, bone.values(bones)
    pixel_mm = grid.spacing_mm[1:]
    found = {}
    slices, _, columns = bone[np.isin(numbers, [bone_number("hip_bone"), bone_number("femur")])].positions
    for places in grouped(slices):
        right, left = np.percentile(columns[places], (5, 95))
        if (left - right) * pixel_mm[1] >= _LEAST_PAIR_WIDTH_MM:
            found[slices[places[0]]] = (right + left) / 2
    slices, _, columns = bone[np.isin(numbers, list(map(bone_number, _AXIAL_BONES)))].positions
    for places in grouped(slices):
        if len(places) * pixel_mm.prod() >= _LEAST_AXIAL_SECTION_MM2:
            found[slices[places[0]]] = np.median(columns[places])
    if not found:
        return None
    known = sorted(found)
    steady = ndimage.median_filter([found[index] for index in known], 5, mode="nearest")
    return np.interp(np.arange(grid.shape[0]), known, steady)
