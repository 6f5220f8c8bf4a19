"""Where a reader should look first: what the network is undecided about, and where labels contradict it."""

from dataclasses import dataclass

import numpy as np

from wbdwi.analysis.morphology import Neighbours, grouped, part_numbers, parts
from wbdwi.core.volume import Volume, common_grid
from wbdwi.core.voxels import Voxels

CONFIDENT = 0.9
_UNSURE_LEVEL = 64
_LONGEST_MM = 60.0  # of a region, so that one look and one decision can cover it
_SMALLEST_ML = 0.1
_THINNEST_MM = 3.0  # two outlines of one bone differ by less


def review_queue(levels: Volume) -> list[Voxels]:
    """The regions of a map that `uncertain_regions` made, those with the most uncertainty in them first."""
    unsure = Voxels.of(levels.with_array(levels.array >= _UNSURE_LEVEL))
    regions = []
    for places in grouped(part_numbers(unsure)):
        part = unsure[places]
        offsets = part.positions - part.positions.min(axis=1, keepdims=True)
        lengths = offsets.max(axis=1) + 1
        pieces = np.ceil(lengths * part.grid.spacing_mm / _LONGEST_MM).astype(int)
        cells = np.ravel_multi_index(tuple(offsets * pieces[:, None] // lengths[:, None]), pieces)
        regions += [part[each] for each in grouped(np.asarray(cells))]
    regions = [region for region in regions if region.volume_ml >= _SMALLEST_ML]
    return sorted(regions, key=lambda region: int(region.values(levels).sum()), reverse=True)


@dataclass(frozen=True, eq=False)
class Disagreement:
    kind: str  # `unlabelled` where the model is sure of the tissue, `mislabelled` where it is sure of its absence
    voxels: Voxels


def audit_labels(labels: Volume, probability: Volume) -> list[Disagreement]:
    """The largest first."""
    grid = common_grid(labels, probability)
    block = np.ceil(_THINNEST_MM / grid.spacing_mm).astype(int).tolist()
    found = []
    for kind, where in (
        ("unlabelled", ~labels.array & (probability.array >= CONFIDENT)),
        ("mislabelled", labels.array & (probability.array <= 1 - CONFIDENT)),
    ):
        voxels = Voxels.of(labels.with_array(where))
        solid = voxels[Neighbours(voxels).opened(np.ones(len(voxels), bool), block)]
        found += [Disagreement(kind, part) for part in parts(solid) if part.volume_ml >= _SMALLEST_ML]
    return sorted(found, key=lambda each: len(each.voxels), reverse=True)
