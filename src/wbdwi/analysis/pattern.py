"""Focal lesions apart from diffuse disease, and the MY-RADS pattern that they make."""

from dataclasses import dataclass

import numpy as np

from wbdwi.analysis.lesions import RIM_VOXELS
from wbdwi.analysis.marks import BONE, DIFFUSE, MICRONODULAR, has_mark, marked, soft_tissue_kind
from wbdwi.analysis.morphology import Neighbours, block_of, part_numbers, parts, without_small_parts
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

LEAST_DIFFUSE_ML = 30.0  # about a vertebra: less than that is read as focal
LEAST_DIFFUSE_SHARE = 0.25  # of a connected piece: less is a focal lesion with a few voxels misjudged
LEAST_FOCUS_ML, LEAST_FOCUS_MM = 0.5, 8.0  # of a focal lesion within diffuse disease; the rest are its ragged edge
LEAST_MICRONODULAR_ML, LEAST_MICRONODULAR_SHARE = 30.0, 0.05  # of the bone in view
LARGEST_NODULE_ML = 0.5  # a nodule of 5 mm, blurred, or a few that touch


@dataclass(frozen=True, eq=False)
class Disease:
    """Every voxel of TDV is in one focal lesion, or else diffuse."""

    focal: list[Voxels]  # in the order of `lesions.csv`
    diffuse: Voxels  # with the nodules of micronodular marrow


def micronodular_ml(marks: Volume) -> float:
    """The marrow that is studded with nodules; 0 if it is too little to make a pattern."""
    bone = marked(marks, BONE)
    volume_ml = bone[has_mark(bone, marks, MICRONODULAR)].volume_ml
    return volume_ml if volume_ml >= max(LEAST_MICRONODULAR_ML, LEAST_MICRONODULAR_SHARE * bone.volume_ml) else 0.0


def split_disease(lesions: Voxels, marks: Volume | None, *, is_micronodular: bool = False) -> Disease:
    """Without `marks`, nothing is known to be diffuse, and each connected piece is a lesion."""
    if marks is None or not lesions:
        return Disease(parts(lesions), Voxels.none(lesions.grid))
    numbers = part_numbers(lesions)
    counts, is_diffuse = np.bincount(numbers), has_mark(lesions, marks, DIFFUSE)
    is_spread = (np.bincount(numbers, is_diffuse) >= LEAST_DIFFUSE_SHARE * counts)[numbers]
    if not is_micronodular and lesions[is_diffuse & is_spread].volume_ml < LEAST_DIFFUSE_ML:
        return Disease(parts(lesions), Voxels.none(lesions.grid))
    diffuse = lesions[is_spread] - _foci(lesions[is_spread & ~is_diffuse])
    if is_micronodular:
        is_studded = np.bincount(numbers, has_mark(lesions, marks, MICRONODULAR)) > counts / 2
        diffuse |= lesions[(is_studded & (counts * lesions.grid.voxel_ml <= LARGEST_NODULE_ML))[numbers]]
    return Disease(parts(lesions - diffuse), diffuse)


def pattern_of(disease: Disease, marks: Volume, studded_ml: float) -> str:
    """`studded_ml` is from `micronodular_ml`. Where marrow is both, the larger part names the pattern."""
    confluent = disease.diffuse[~has_mark(disease.diffuse, marks, MICRONODULAR)]
    if studded_ml > confluent.volume_ml:
        return "micronodular"
    has_focal = any(soft_tissue_kind(each, marks) is None for each in disease.focal)
    if disease.diffuse:
        return "focal on diffuse" if has_focal else "diffuse"
    return "focal" if has_focal else "normal"


def _foci(voxels: Voxels) -> Voxels:
    """What is large and solid enough to stand out as lesions, with its rim."""
    block = block_of((0, LEAST_FOCUS_MM * 2**-0.5, LEAST_FOCUS_MM * 2**-0.5), voxels.grid)  # the square in that circle
    neighbours, everywhere = Neighbours(voxels), np.ones(len(voxels), bool)
    cores = without_small_parts(voxels[neighbours.opened(everywhere, block)], LEAST_FOCUS_ML)
    return voxels[neighbours.grown(voxels.among(cores), RIM_VOXELS, everywhere)]
