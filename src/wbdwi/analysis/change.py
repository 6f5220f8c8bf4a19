"""How a body of disease, be it all of it, a region's or one lesion, differs between two visits."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from wbdwi.analysis.visit import Crossing, Pair, nearest_values
from wbdwi.core.voxels import Voxels

BRIGHTER = 1.6  # more than an unchanged lesion differs between visits
_SLIPS_MM = np.array(list(product((0, -3, 3), repeat=3)))
_LEAST_SEEN_SHARE = 1 / 3
_LEAST_DEFINED_SHARE = 0.5


@dataclass(frozen=True)
class Change:
    """Each volume is counted on its own visit's voxels. Each ADC is a median."""

    baseline_ml: float
    follow_up_ml: float
    seen_ml: float  # the part of the difference where the signal rose or fell too, and not the mask alone
    still_bone_ml: float  # of the baseline's volume, what the follow-up takes for bone too
    baseline_adc_um2_s: float | None
    follow_up_adc_um2_s: float | None
    carried_adc_um2_s: float | None  # the follow-up's, inside the baseline's mask
    carried_signal_ratio: float | None  # the follow-up's high-b signal ÷ the baseline's, likewise

    @property
    def difference_ml(self) -> float:
        return self.follow_up_ml - self.baseline_ml

    @property
    def volume_percent(self) -> float | None:
        return _percent(self.baseline_ml, self.follow_up_ml)

    @property
    def adc_percent(self) -> float | None:
        return _percent(self.baseline_adc_um2_s, self.follow_up_adc_um2_s)

    @property
    def carried_adc_percent(self) -> float | None:
        return _percent(self.baseline_adc_um2_s, self.carried_adc_um2_s)

    @property
    def is_seen(self) -> bool:
        """Whether the images bear out a good part of the change in volume."""
        return self.seen_ml * self.difference_ml >= _LEAST_SEEN_SHARE * self.difference_ml**2


def measure(pair: Pair, before: Voxels, after: Voxels, *, is_focal: bool = False) -> Change:
    """`before` and `after` lie within the shared coverage. A focal lesion can grow or shrink within diffuse disease."""
    baseline, follow_up = pair.baseline, pair.follow_up
    seen_ml = after.volume_ml - before.volume_ml
    if not (baseline.is_reviewed and follow_up.is_reviewed):
        seen_ml = _outshining_ml(pair.backward, after, is_alone=not before, is_focal=is_focal)
        seen_ml -= _outshining_ml(pair.forward, before, is_alone=not after, is_focal=is_focal)
    signal = median(before.values(baseline.signal))
    carried_signal = median(pair.forward.values(before, follow_up.signal))
    return Change(
        before.volume_ml,
        after.volume_ml,
        seen_ml,
        before[_in_bone(pair.forward, before)].volume_ml,
        median(before.values(baseline.adc_um2_s)),
        median(after.values(follow_up.adc_um2_s)),
        median(pair.forward.values(before, follow_up.adc_um2_s)),
        carried_signal / signal if signal and carried_signal is not None else None,
    )


def median(values: np.ndarray) -> float | None:
    """None where most values are undefined, since the rest would not stand for them."""
    defined = values[np.isfinite(values)].astype(np.float64)
    return float(np.median(defined)) if len(defined) > _LEAST_DEFINED_SHARE * len(values) else None


def _outshining_ml(crossing: Crossing, voxels: Voxels, *, is_alone: bool, is_focal: bool) -> float:
    """What is a lesion at this visit only, lies in bone, and is plainly brighter than the same place at the other.

    A slip of the registration adds on one side of a lesion what it takes on the other. Where the other visit has no
    mask to lose from, its signal is taken at the slip that makes it look most like this lesion.
    """
    there, own, at_mm = crossing.target, voxels.values(crossing.source.signal), crossing.positions_mm(voxels)
    slips_mm = _SLIPS_MM if is_alone else _SLIPS_MM[:1]
    candidates = (np.nan_to_num(nearest_values(there.signal, at_mm + slip, np.nan)) for slip in slips_mm)
    brighter = own >= BRIGHTER * max(candidates, key=lambda other: np.fmin(other, own).sum())
    is_lesion_there = crossing.values(voxels, there.focal_mask if is_focal else there.lesion_mask, False)
    return voxels[brighter & _in_bone(crossing, voxels) & ~is_lesion_there].volume_ml


def _in_bone(crossing: Crossing, voxels: Voxels) -> np.ndarray:
    """By the other visit's skeleton, since a network draws bone around a bright artefact. A reader's word holds."""
    is_bone_there = crossing.values(voxels, crossing.target.bone_mask, fill=False)
    return is_bone_there | voxels.among(crossing.rooted_in_bone) | crossing.source.is_reviewed


def _percent(before: float | None, after: float | None) -> float | None:
    return 100 * (after / before - 1) if before and before > 0 and after is not None else None
