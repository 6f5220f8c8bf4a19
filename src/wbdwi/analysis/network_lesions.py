"""Bone lesions as the anatomy network finds them, with the reader's one control for more or less."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wbdwi.analysis.candidates import Reason
from wbdwi.analysis.lesions import BALL_OF_5_MM_ML, RIM_VOXELS, SMALLEST_BY_SIGNAL_ML, LesionRule, LesionSearch
from wbdwi.analysis.marks import DIFFUSE, MICRONODULAR, has_mark
from wbdwi.analysis.morphology import Neighbours, part_numbers, without_small_parts
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD, skeleton_at
from wbdwi.core.correction import Correction
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

LOWEST_CUT = 0.05
PLAUSIBLE = 0.25  # the probability from which a finding is offered to the reader
MOST_CLOSE_CALLS = 8  # that are offered: a longer list is not read
_FULL_BRIGHTNESS_FROM = 4.0  # the threshold from which it is simply the least multiple of muscle's signal


def search_in(
    maps: Mapping[str, Volume], skeleton: Voxels, skeleton_correction: Correction, rule: LesionRule
) -> "NetworkSearch | LesionSearch":
    """The search that `rule` was made for."""
    return NetworkSearch(maps, skeleton, skeleton_correction) if rule.by_network else LesionSearch(maps, skeleton)


def corrected_lesions(search: "NetworkSearch | LesionSearch", rule: LesionRule, correction: Correction) -> Voxels:
    return correction.applied_to(search.find(replace(rule, threshold=correction.threshold or rule.threshold)))


class NetworkSearch:
    """The voxels that the network thinks may be disease, ready to be searched at any threshold.

    The skeleton matters only where a reader has changed it: nothing counts where they took bone away, and where they
    added bone that the network did not see, lesions are found by their signal.
    """

    def __init__(self, maps: Mapping[str, Volume], skeleton: Voxels, skeleton_correction: Correction) -> None:
        self.skeleton, self._marks = skeleton, maps["marks"]
        self._possible = possible = skeleton_at(maps["lesion_probability"], LOWEST_CUT)
        self._probability = possible.values(maps["lesion_probability"])
        self._signal = np.nan_to_num(possible.values(maps["relative_signal"]))
        self._is_denied = possible.among(skeleton_correction.removed)
        if self._is_denied.any():  # with the rim, which a lower cut would bring back as a shell
            is_rim = ~possible.among(skeleton) | (self._probability < LesionRule.cut)
            self._is_denied = Neighbours(possible).grown(self._is_denied, RIM_VOXELS, is_rim)
        added = skeleton_correction.added
        unseen = added[added.values(maps["skeleton_probability"]) < SKELETON_THRESHOLD]
        self._by_signal = LesionSearch(maps, unseen, marrow=skeleton) if unseen else None

    def find(self, rule: LesionRule) -> Voxels:
        """A higher threshold never adds a voxel of the network's."""
        leniency = _leniency(rule)
        chosen = np.flatnonzero(self._is_likely(rule) & self._is_bright(rule) & ~self._is_denied)
        numbers = part_numbers(self._possible[chosen])
        is_large = np.bincount(numbers) * self._possible.grid.voxel_ml >= rule.floor_ml
        has_peak = np.bincount(numbers, self._probability[chosen] >= leniency * rule.least_peak) > 0
        lesions = self._possible[chosen[(is_large & has_peak)[numbers]]]
        if self._by_signal:
            lesions |= self._by_signal.find(replace(rule, min_volume_ml=max(rule.floor_ml, SMALLEST_BY_SIGNAL_ML)))
        return lesions

    def left_out(self, rule: LesionRule, lesions: Voxels) -> dict[Reason, Voxels]:
        """What is plausible and lies apart from the `lesions` that `find` gave, by why it does not count."""
        possible, is_likely = self._possible, self._is_likely(rule)
        chosen = np.flatnonzero(((self._probability >= PLAUSIBLE) | is_likely) & ~self._is_denied)
        numbers = part_numbers(possible[chosen])

        def summed_ml(values: np.ndarray) -> np.ndarray:
            return np.bincount(numbers, values[chosen]) * possible.grid.voxel_ml

        whole_ml, likely_ml = summed_ml(np.ones(len(possible))), summed_ml(is_likely)
        is_apart = (summed_ml(possible.among(lesions)) == 0) & (whole_ml >= BALL_OF_5_MM_ML)
        is_dim = (likely_ml >= rule.floor_ml) & (summed_ml(is_likely & ~self._is_bright(rule)) > 0)
        is_small = (likely_ml > 0) & (likely_ml < rule.floor_ml)
        # What only the user's own limits keep out is always listed. Specks of diffuse disease never are.
        is_listed = is_apart & (is_dim | is_small) & (likely_ml >= BALL_OF_5_MM_ML)
        is_speck = summed_ml(has_mark(possible, self._marks, DIFFUSE | MICRONODULAR)) > whole_ml / 2
        close_calls = np.flatnonzero(is_apart & ~is_listed & ~(is_speck & bool(lesions)))
        is_listed[close_calls[np.argsort(-summed_ml(self._probability**2)[close_calls])[:MOST_CLOSE_CALLS]]] = True

        def pieces(flags: np.ndarray, *, likely_only: bool) -> Voxels:
            return possible[chosen[(is_listed & flags)[numbers] & (is_likely[chosen] | (not likely_only))]]

        is_small &= (likely_ml >= BALL_OF_5_MM_ML) | (whole_ml < SMALLEST_BY_SIGNAL_ML)  # else a faint patch
        return {
            Reason.SMALL: pieces(is_small, likely_only=True),
            Reason.DIM: pieces(is_dim, likely_only=True),
            Reason.EQUIVOCAL: pieces(~is_small & ~is_dim, likely_only=False),
            Reason.OUTSIDE_SKELETON: without_small_parts(possible[is_likely & self._is_denied], SMALLEST_BY_SIGNAL_ML),
        }

    def _is_likely(self, rule: LesionRule) -> np.ndarray:
        return self._probability >= _leniency(rule) * rule.cut

    def _is_bright(self, rule: LesionRule) -> np.ndarray:
        """Brightness plays no part up to the default threshold, and comes in gradually above it."""
        return self._signal >= rule.threshold * np.interp(
            rule.threshold, (LesionRule.threshold, _FULL_BRIGHTNESS_FROM), (0, 1)
        )


def _leniency(rule: LesionRule) -> float:
    """The factor on the limits of probability: 1 from the default threshold up, and a quarter at half of it."""
    return min(rule.threshold / LesionRule.threshold, 1) ** 2
