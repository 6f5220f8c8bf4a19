"""From measured change to a suggestion, with the reasons for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wbdwi.analysis.change import BRIGHTER, Change
from wbdwi.analysis.limits import Limits
from wbdwi.analysis.matching import NOT_COVERED, Match
from wbdwi.core.regions import region_title

NOT_COMPARABLE = "not comparable"
TREATED_ABOVE_UM2_S = 1400.0
# Of the baseline's volume, which must respond: among many lesions, some always seem to.
_LEAST_SHARE_FOR_RESPONSE, _LEAST_SHARE_FOR_MIXED = 0.1, 0.04


@dataclass
class Evidence:
    better: list[str] = field(default_factory=list)
    worse: list[str] = field(default_factory=list)
    to_check: list[str] = field(default_factory=list)  # what the reader should see, though it decided nothing
    responding_ml: float = 0.0
    progressing_ml: float = 0.0

    @property
    def suggestion(self) -> str:
        if self.better:
            return "mixed" if self.worse else "response"
        return "progression" if self.worse else "no change"


def weigh(whole: Change, matches: Sequence[Match], limits: Limits) -> Evidence:
    evidence = Evidence()
    _weigh_volume(whole, limits, evidence)
    _weigh_lesions(whole, [match for match in matches if match.status != NOT_COVERED], limits, evidence)
    limit, rise = limits.adc_percent(whole.baseline_ml), whole.carried_adc_percent
    if rise is not None and abs(rise) > limit and whole.baseline_ml >= limits.min_change_ml:
        text = f"Inside the baseline's mask, median ADC changed by {rise:+.0f} %, beyond the limit of {limit:g} %."
        # ADC rises in some patients who progress, and falls where fatty marrow returns.
        if _has_risen(whole, limit) and (evidence.better or not evidence.worse):
            evidence.better.append(text)
        elif rise > 0 or not evidence.better:
            evidence.to_check.append(text)
    return evidence


def is_brighter(change: Change) -> bool:
    """At high b, with the ADC of viable tumour."""
    ratio, adc = change.carried_signal_ratio, change.carried_adc_um2_s
    return ratio is not None and adc is not None and ratio >= BRIGHTER and adc < TREATED_ABOVE_UM2_S


def _weigh_volume(whole: Change, limits: Limits, evidence: Evidence) -> None:
    limit = limits.tdv_percent(whole.baseline_ml)
    if direction := limits.direction(whole.baseline_ml, whole.follow_up_ml, limit):
        bound = f"+{limit:.0f}" if direction > 0 else f"-{100 * limit / (100 + limit):.0f}"
        text = f"Volume went from {whole.baseline_ml:.1f} to {whole.follow_up_ml:.1f} ml, beyond the limit of {bound} %"
        if not whole.is_seen:
            evidence.to_check.append(f"{text}, but the signal within bone does not confirm it: check both masks.")
        elif direction > 0 and _looks_treated(whole):
            evidence.to_check.append(f"{text}, but its ADC is that of treated disease.")
        else:
            (evidence.worse if direction > 0 else evidence.better).append(f"{text}.")


def _weigh_lesions(whole: Change, matches: Sequence[Match], limits: Limits, evidence: Evidence) -> None:
    progressing, responding, doubtful = [], [], []
    for match in matches:
        change = match.change
        direction = limits.direction(change.baseline_ml, change.follow_up_ml, limits.lesion_volume_limit)
        is_larger = direction > 0 or match.status == "new"
        if is_larger and change.is_seen and not _looks_treated(change):
            progressing.append(match)
        elif _has_receded(change, limits) or _has_risen(change, limits.lesion_adc_limit):
            responding.append(match)
        elif change.follow_up_ml and (is_larger or is_brighter(change)):
            doubtful.append(match)

    evidence.progressing_ml = sum(match.change.seen_ml for match in progressing)
    if evidence.progressing_ml >= limits.min_change_ml:
        gain_ml = sum(match.change.difference_ml for match in progressing)
        evidence.worse.append(f"New or grown, by {gain_ml:.1f} ml: {_named(progressing, 'follow-up')}.")
    else:
        doubtful += progressing
    if doubtful:
        evidence.to_check.append(f"Possibly new, larger or brighter: {_named(doubtful, 'follow-up')}.")
    evidence.responding_ml = sum(match.change.still_bone_ml for match in responding)
    former_ml = sum(match.change.baseline_ml for match in responding)
    text = f"Gone, shrunk or with a higher ADC, from {former_ml:.1f} ml: {_named(responding, 'baseline')}."
    share = _LEAST_SHARE_FOR_MIXED if evidence.worse else _LEAST_SHARE_FOR_RESPONSE
    if evidence.responding_ml >= max(limits.min_change_ml, share * whole.baseline_ml):
        evidence.better.append(text)
    elif responding:
        evidence.to_check.append(text)


def _has_receded(change: Change, limits: Limits) -> bool:
    """A lesion that remains must have shrunk beyond the limit by the signal alone: an artefact may have swollen it."""
    if not change.follow_up_ml:
        return change.is_seen
    left_ml = max(change.follow_up_ml, change.baseline_ml + change.seen_ml)
    return limits.direction(change.baseline_ml, left_ml, limits.lesion_volume_limit) < 0


def _looks_treated(change: Change) -> bool:
    """A lesion that swells as it responds."""
    before, after = change.baseline_adc_um2_s, change.follow_up_adc_um2_s
    return after is not None and after > TREATED_ABOVE_UM2_S >= (before or 0)


def _has_risen(change: Change, limit: float) -> bool:
    """ADC, with less signal at high b unless it has reached that of treated disease."""
    if change.carried_adc_um2_s is None or (change.carried_adc_percent or 0) <= limit:
        return False
    return change.carried_adc_um2_s > TREATED_ABOVE_UM2_S or (change.carried_signal_ratio or 1) < 1


def _named(matches: Sequence[Match], visit: str) -> str:
    numbers = sorted(
        number
        for match in matches
        for number in (match.baseline_numbers if visit == "baseline" else match.follow_up_numbers)
    )
    regions = [region_title(match.diffuse_in) for match in matches if match.diffuse_in]
    names = [f"{visit} lesion{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"] if numbers else []
    return " and ".join([*names, f"diffuse disease ({', '.join(regions)})"] if regions else names)
