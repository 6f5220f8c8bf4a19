"""Which lesion of one visit is which of the other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from wbdwi.analysis.change import BRIGHTER, Change, measure, median
from wbdwi.analysis.limits import Limits
from wbdwi.analysis.morphology import grouped, united
from wbdwi.analysis.visit import Crossing, Pair, Visit, positions_mm
from wbdwi.core.voxels import Voxels

NOT_COVERED = "not covered"
_SAME_PLACE_MM = 5.0
_LEAST_SHARE = 0.3  # of a lesion that must lie at the other's place


@dataclass(frozen=True, eq=False)
class Match:
    """Lesions that are one piece of disease. Their numbers are those of each case's `lesions.csv`."""

    status: str  # new, gone, grown, shrunk, stable, merged, split, or not covered
    baseline_numbers: list[int]
    follow_up_numbers: list[int]
    before: Voxels  # within the shared coverage, like `after` and `change`
    after: Voxels
    change: Change
    is_cut: bool  # by the edge of the shared coverage
    diffuse_in: str | None = None  # the region, if this is its diffuse disease with any lesions that merge into that


def match_lesions(pair: Pair, limits: Limits) -> list[Match]:
    """Every focal lesion of both visits, and each region's diffuse disease, is in one match. The largest come first."""
    earlier, later = pair.baseline.lesion_parts, pair.follow_up.lesion_parts
    links = _links(pair.forward) + [link[::-1] for link in _links(pair.backward)]
    rows, columns = np.reshape(links, (-1, 2)).astype(int).T
    graph = coo_array((np.ones(len(links)), (rows, columns + len(earlier))), shape=(len(earlier) + len(later),) * 2)
    matches = []
    merging: dict[str, tuple[list[int], list[int]]] = {
        region: ([], []) for region in (*pair.baseline.diffuse, *pair.follow_up.diffuse)
    }
    for members in grouped(connected_components(graph, directed=False)[1]):
        first = members[members < len(earlier)].tolist()
        second = (members[members >= len(earlier)] - len(earlier)).tolist()
        if not second and (region := _region_that_hides(earlier[first[0]], pair.forward)):
            merging[region][0].extend(first)
        elif not first and (region := _region_that_hides(later[second[0]], pair.backward)):
            merging[region][1].extend(second)
        else:
            matches.append(_match(pair, first, second, limits))
    matches += [_match(pair, first, second, limits, region) for region, (first, second) in merging.items()]
    return sorted(matches, key=lambda match: -max(match.change.baseline_ml, match.change.follow_up_ml))


def _match(pair: Pair, first: list[int], second: list[int], limits: Limits, diffuse_in: str | None = None) -> Match:
    """`first` and `second` are places in the two visits' lists of lesions."""
    whole_before, whole_after = _whole(pair.baseline, first, diffuse_in), _whole(pair.follow_up, second, diffuse_in)
    before, after = pair.forward.shared(whole_before), pair.backward.shared(whole_after)
    change = measure(pair, before, after, is_focal=diffuse_in is None)
    is_cut = (len(before), len(after)) != (len(whole_before), len(whole_after))
    counts = (min(len(whole_before), 1), min(len(whole_after), 1)) if diffuse_in else (len(first), len(second))
    numbers = [place + 1 for place in first], [place + 1 for place in second]
    return Match(_status(*counts, change, is_cut, limits), *numbers, before, after, change, is_cut, diffuse_in)


def _whole(visit: Visit, places: list[int], diffuse_in: str | None) -> Voxels:
    diffuse = [part for region, part in visit.diffuse.items() if region == diffuse_in]
    return united([*diffuse, *(visit.lesion_parts[place] for place in places)], visit.lesions.grid)


def _region_that_hides(lesion: Voxels, crossing: Crossing) -> str | None:
    """A lesion is neither new nor gone if the other visit has diffuse disease in its place that is about as bright."""
    there = crossing.target
    if not there.diffuse:
        return None
    own, other = median(lesion.values(crossing.source.signal)), median(crossing.values(lesion, there.signal))
    if own is None or other is None or own >= BRIGHTER * other:
        return None
    counts = np.bincount(crossing.values(lesion, there.diffuse_numbers, fill=0), minlength=2)[1:]
    return list(there.diffuse)[counts.argmax()] if counts.sum() > _LEAST_SHARE * len(lesion) else None


def _links(crossing: Crossing) -> list[tuple[int, int]]:
    """Pairs of places in the two visits' lists of lesions."""
    others = crossing.target.lesion_parts
    if not others:
        return []
    tree = KDTree(np.concatenate([positions_mm(each) for each in others]))
    owners = np.repeat(np.arange(len(others) + 1), [*map(len, others), 1])  # the last stands for none
    links = []
    for place, lesion in enumerate(crossing.source.lesion_parts):
        at_mm = crossing.positions_mm(crossing.shared(lesion))
        counts = np.bincount(owners[tree.query(at_mm, distance_upper_bound=_SAME_PLACE_MM)[1]], minlength=len(others))
        links += [(place, int(other)) for other in np.flatnonzero(counts[: len(others)] > _LEAST_SHARE * len(at_mm))]
    return links


def _status(count_before: int, count_after: int, change: Change, is_cut: bool, limits: Limits) -> str:
    if not (count_before and count_after):
        # A sliver at the edge of an exam is too little to be found there.
        if is_cut and abs(change.difference_ml) < limits.min_change_ml:
            return NOT_COVERED
        return "gone" if count_before else "new"
    if count_before != count_after:
        return "merged" if count_before > count_after else "split"
    direction = limits.direction(change.baseline_ml, change.follow_up_ml, limits.lesion_volume_limit)
    return ("shrunk", "stable", "grown")[direction + 1]
