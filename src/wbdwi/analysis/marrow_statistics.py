"""Marrow volume and fat fraction, whole and by region, with how far the dropout passes differ about each."""

from typing import Any

import numpy as np

from wbdwi.analysis.anatomy import regions_in_view
from wbdwi.analysis.statistics import fat_fraction_of
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_INTERVAL_SDS = 1.96
_FIGURES = ("volume_ml", "volume_interval_ml", "fat_fraction_median", "fat_fraction_interval")


def marrow_statistics(
    mask: Voxels, fraction: Volume | None, regions: Volume, votes: Volume, passes: int, settled: Voxels | None
) -> dict[str, Any]:
    """`votes` has a bit for each pass. In `settled` a reader has decided; None means everywhere, so no interval."""
    opinions = []
    if settled is not None and passes > 1:
        unsettled, kept = Voxels.of(votes) - settled, mask - (mask - settled)
        candidates = unsettled | kept
        bits = np.where(kept.places_of(candidates.indices) < len(kept), -1, candidates.values(votes))
        opinions = [candidates[(bits >> number) & 1 > 0] for number in range(passes)]

    seen = regions_in_view(mask, regions)
    # Regions that are not in view hold only specks with a wrong name, which count as `other`.
    places = np.array([0, *(number * (name in seen) for number, name in enumerate(REGIONS, start=1))], np.uint8)
    numbers = [places[each.values(regions)] for each in (mask, *opinions)]
    rows = []
    for number, name in (*enumerate(REGIONS, start=1), (0, "other")):
        part, *others = (each[own == number] for each, own in zip((mask, *opinions), numbers, strict=True))
        if part or number:
            figures = _figures(part, others, fraction) if part else dict.fromkeys(_FIGURES)
            rows.append({"name": name, "in_view": name in seen, **figures})
    undefined = np.isnan(mask.values(fraction)).sum() if fraction else len(mask)
    return {
        **_figures(mask, opinions, fraction),
        "fat_fraction_undefined_ml": float(undefined * mask.grid.voxel_ml),
        "regions": rows,
    }


def no_marrow_statistics() -> dict[str, Any]:
    return {**dict.fromkeys(_FIGURES), "fat_fraction_undefined_ml": None, "regions": []}


def _figures(mask: Voxels, opinions: list[Voxels], fraction: Volume | None) -> dict[str, Any]:
    median, *medians = (fat_fraction_of(fraction, each) for each in (mask, *opinions))
    volume_interval = _interval(mask.volume_ml, [each.volume_ml for each in opinions], np.inf)
    return dict(zip(_FIGURES, (mask.volume_ml, volume_interval, median, _interval(median, medians, 1)), strict=True))


def _interval(value: float | None, by_pass: list[float | None], highest: float) -> list[float] | None:
    known = [each for each in by_pass if each is not None]
    if value is None or len(known) < 2:
        return None
    half = _INTERVAL_SDS * float(np.std(known, ddof=1))
    return [max(value - half, 0.0), min(value + half, highest)]
