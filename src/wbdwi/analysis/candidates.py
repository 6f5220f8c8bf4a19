"""Findings that are not in TDV, for the reader to check: what a rule took out, and suspicious nodes and viscera."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from wbdwi.analysis.axes import axes_mm
from wbdwi.analysis.marks import NODE, VISCUS, marked
from wbdwi.analysis.morphology import parts, united
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

SUSPICIOUS_NODE_MM = 10.0  # its short axis
SMALLEST_SOFT_TISSUE_ML = 0.25  # a ball of 8 mm


class Reason(IntEnum):
    """Why a finding is not in TDV. Cases store these numbers in their map of candidates, so they never change."""

    SMALL = 1
    EQUIVOCAL = 2
    GHOST = 3
    DIM = 4
    OUTSIDE_SKELETON = 5
    NODE = 6
    VISCUS = 7


REASON_TITLES = {
    Reason.SMALL: "Too small",
    Reason.EQUIVOCAL: "Equivocal",
    Reason.GHOST: "Ghost artefact",
    Reason.DIM: "Too dim",
    Reason.OUTSIDE_SKELETON: "Outside skeleton",
    Reason.NODE: "Enlarged node",
    Reason.VISCUS: "Organ lesion",
}
REASON_TEXTS = {
    Reason.SMALL: "Too small to count",
    Reason.EQUIVOCAL: "Equivocal for disease",
    Reason.GHOST: "Probable ghost artefact of an organ",
    Reason.DIM: "Less bright than the lesion threshold",
    Reason.OUTSIDE_SKELETON: "Outside the corrected skeleton",
    Reason.NODE: f"Node or soft-tissue mass, short axis {SUSPICIOUS_NODE_MM:g} mm or more",
    Reason.VISCUS: "Focal lesion in an organ",
}


@dataclass(frozen=True, eq=False)
class Candidate:
    voxels: Voxels
    reason: Reason


def suspicious_soft_tissue(marks: Volume) -> dict[Reason, Voxels]:
    viscera = marked(marks, VISCUS)
    nodes = (each for each in _sizeable(marked(marks, NODE) - viscera) if axes_mm(each)[1] >= SUSPICIOUS_NODE_MM)
    return {Reason.NODE: united(nodes, marks.grid), Reason.VISCUS: united(_sizeable(viscera), marks.grid)}


def candidate_map(found: Mapping[Reason, Voxels], grid: Grid) -> Volume:
    """Each voxel holds its reason's number; the later of two."""
    array = np.zeros(grid.shape, np.uint8)
    for reason, voxels in found.items():
        array.put(voxels.indices, reason)
    return Volume(array, grid)


def candidates_in(reasons: Volume) -> list[Candidate]:
    """From a map of candidates, the largest first."""
    voxels = Voxels.of(reasons.with_array(reasons.array > 0))
    numbers = voxels.values(reasons)
    found = [Candidate(part, reason) for reason in Reason for part in parts(voxels[numbers == reason])]
    return sorted(found, key=lambda each: len(each.voxels), reverse=True)


def still_open(candidates: list[Candidate], lesions: Voxels, dismissed: Voxels) -> list[Candidate]:
    """Those of which most is neither in TDV nor dismissed by the reader; and of each, only that part."""
    left = ((each, each.voxels - lesions - dismissed) for each in candidates)
    return [Candidate(rest, each.reason) for each, rest in left if 2 * len(rest) > len(each.voxels)]


def _sizeable(voxels: Voxels) -> list[Voxels]:
    return [each for each in parts(voxels) if each.volume_ml >= SMALLEST_SOFT_TISSUE_ML]
