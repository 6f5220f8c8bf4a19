"""Two cases, registered and compared, as `comparison.json` has it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.change import Change, measure
from wbdwi.analysis.limits import Limits
from wbdwi.analysis.matching import Match, match_lesions
from wbdwi.analysis.regional import Region, compare_regions, has_regions, region_of
from wbdwi.analysis.response import NOT_COMPARABLE, weigh
from wbdwi.analysis.statistics import adc_statistics
from wbdwi.analysis.visit import Pair, Visit, positions_mm
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.workflows.comparability import differences, why_unmatched, why_unusable
from wbdwi.workflows.review import Review

_NO_REGIONS = Notice(
    "regions-absent", "Neither case has a region map. Regional figures need a new analysis of both exams."
)


@dataclass(frozen=True, eq=False)
class StoredVisit:
    title: str
    case: Case
    review: Review

    @classmethod
    def read(cls, title: str, folder: Path) -> StoredVisit:
        try:
            case = Case.open(folder)
            return cls(title, case, Review.read(case, ("relative_signal", "stations"), with_marrow=False))
        except InputError as error:
            raise InputError(f"{title}: {error.cause}", error.remedy) from error

    @cached_property
    def visit(self) -> Visit:
        maps, masks = self.review.maps, self.review.masks
        return Visit(
            maps["adc"],
            maps["relative_signal"],
            maps["stations"].with_array(maps["stations"].array > 0),
            Voxels.of(masks["skeleton"]),
            Voxels.of(masks["lesions"]),
            maps.get("regions"),
            "lesions" in self.review.edited,
            self.review.inventory.diffuse_by_region if self.review.inventory else {},
            follows_tumour_out_of_bone="bones" in maps,
        )


class Comparison:
    """`pair` is None if the visits are not comparable. Then there is no figure of change, only the reasons."""

    def __init__(self, first: StoredVisit, second: StoredVisit, limits: Limits) -> None:
        self.limits = limits
        self.pair: Pair | None = None
        self.notices: list[Notice] = []
        self.to_check: list[str] = []
        self.suggestion = NOT_COMPARABLE
        self.reasons = [f"{each.title} {why}." for each in (first, second) if (why := why_unusable(each.review))]
        if not self.reasons:
            self.reasons, self.notices = differences(first.review, second.review)
        if self.reasons:
            return
        from wbdwi.analysis.alignment import align  # torch takes seconds to load

        pair = align(first.visit, second.visit)
        if why := why_unmatched(pair):
            self.reasons = [why]
            return
        self.pair, self.whole, self.matches = pair, measure(pair, *pair.shared_lesions), match_lesions(pair, limits)
        evidence = weigh(self.whole, self.matches, limits)
        self.suggestion, self.to_check = evidence.suggestion, evidence.to_check
        self.reasons = evidence.worse + evidence.better or [_why_no_change(self.whole)]
        for each, shared in zip((first, second), pair.shared_lesions, strict=True):
            if (outside_ml := each.visit.lesions.volume_ml - shared.volume_ml) >= 0.05:
                message = f"{each.title} has {outside_ml:.1f} ml of lesions that the other visit does not cover."
                self.notices.append(Notice("coverage-differs", f"{message} They are left out."))
        self.notices += [_NO_REGIONS] * (not has_regions(pair))

    def figures(self) -> dict[str, Any]:
        if (pair := self.pair) is None:
            return dict.fromkeys(("shared", "overall", "regions", "lesions"))
        carried = _carried_adc(pair)
        regions = compare_regions(pair, self.matches, self.limits) if has_regions(pair) else None
        return {
            "shared": {"skeleton_ml": pair.shared_skeletons[0].volume_ml, "skeleton_dice": pair.skeleton_dice},
            "overall": {
                **_with_limits(self.whole, self.limits),
                **_distributions(pair, carried, *pair.shared_lesions, keys=("adc_bands", "adc_histogram")),
            },
            "regions": regions and [self._region(pair, carried, region) for region in regions],
            "lesions": [_lesion(pair, match) for match in self.matches],
        }

    def _region(self, pair: Pair, carried: Volume, region: Region) -> dict[str, Any]:
        figures = region.change and {
            **_with_limits(region.change, self.limits.for_a_region()),
            **_distributions(pair, carried, region.before, region.after, keys=("adc_bands",)),
        }
        suggested = {"suggested_category": region.category, "suggested_secondary": region.secondary}
        return {"name": region.name, "change": figures, **suggested, "why": region.why}


def _why_no_change(whole: Change) -> str:
    if whole.baseline_ml or whole.follow_up_ml:
        return "No change beyond the limits could be confirmed."
    return "No lesion was found at either visit, within the coverage that they share."


def _figures(change: Change) -> dict[str, Any]:
    percents = {key: getattr(change, key) for key in ("volume_percent", "adc_percent", "carried_adc_percent")}
    return asdict(change) | percents


def _with_limits(change: Change, limits: Limits) -> dict[str, Any]:
    rise = limits.tdv_percent(change.baseline_ml)
    return {
        **_figures(change),
        "volume_limits_percent": [-100 * rise / (100 + rise), rise],
        "adc_limit_percent": limits.adc_percent(change.baseline_ml),
    }


def _carried_adc(pair: Pair) -> Volume:
    """The follow-up's ADC at the baseline's lesion voxels."""
    before = pair.shared_lesions[0]
    array = np.full(before.grid.shape, np.nan, np.float32)
    array.put(before.indices, pair.forward.values(before, pair.follow_up.adc_um2_s))
    return Volume(array, before.grid)


def _distributions(pair: Pair, carried: Volume, before: Voxels, after: Voxels, keys: tuple[str, ...]) -> dict[str, Any]:
    statistics = {
        "baseline": adc_statistics(pair.baseline.adc_um2_s, before),
        "follow_up": adc_statistics(pair.follow_up.adc_um2_s, after),
        "carried": adc_statistics(carried, before),
    }
    return {key: {name: each[key] for name, each in statistics.items()} for key in keys}


def _lesion(pair: Pair, match: Match) -> dict[str, Any]:
    at_mm = positions_mm(match.after) if match.after else pair.forward.positions_mm(match.before)
    return {
        "status": match.status,
        "baseline_numbers": match.baseline_numbers,
        "follow_up_numbers": match.follow_up_numbers,
        "region": region_of(pair, match) if has_regions(pair) and len(at_mm) else None,
        "diffuse": match.diffuse_in is not None,
        "cut_by_coverage": match.is_cut,
        "seen_in_signal": match.change.is_seen,
        "follow_up_centre_mm": at_mm.mean(axis=0).tolist() if len(at_mm) else None,
        **_figures(match.change),
    }
