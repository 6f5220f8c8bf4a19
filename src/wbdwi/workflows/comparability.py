"""Whether two cases are of one patient, in order, and alike enough for a difference to mean a change."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import combinations
from operator import ne
from typing import Any

from wbdwi.analysis.visit import Pair
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity, Notice, b_list
from wbdwi.formats.privacy import safe_scanner
from wbdwi.workflows.review import Review, notices

_LEAST_SHARED_BONE_ML = 50.0
_LEAST_SKELETON_DICE = 0.65
_MOST_SKELETON_RATIO = 1.35
_LEAST_SHARED_DISEASE = 0.1


@dataclass(frozen=True)
class _Property:
    title: str
    read: Callable[[dict[str, Any]], Any]  # from a provenance; None if it is not known
    misleads: Callable[[Any, Any], bool] = lambda first, second: False


def _scanner(key: str) -> Callable[[dict[str, Any]], Any]:
    def read(provenance: dict[str, Any]) -> Any:
        value = safe_scanner(provenance["exam"]["scanner"]).get(key) or None
        return round(value, 1) if isinstance(value, float) else value

    return read


def _apart(ratio: float) -> Callable[[float, float], bool]:
    return lambda first, second: max(first, second) > ratio * min(first, second)


def _other_maker(first: str, second: str) -> bool:
    """One maker signs as SIEMENS and as Siemens Healthineers."""
    return first.startswith("unlisted") or len({re.split("[^a-z]", each.lower())[0] for each in (first, second)}) > 1


def other_b_range(first: list[float], second: list[float]) -> bool:
    """Perfusion raises ADC from a b-value under 50, and noise lowers it at a high one."""
    return abs(min(first) - min(second)) >= 40 or _apart(1.2)(max(first), max(second))


def _skeleton_source(provenance: dict[str, Any]) -> str:
    atlas = provenance["analysis"].get("skeleton_atlas")
    return f"atlas ({atlas['sha256']:.8})" if atlas else "network"


_PROPERTIES = (
    _Property("manufacturer", _scanner("manufacturer"), _other_maker),
    _Property("scanner model", _scanner("model")),
    _Property("field strength in T", _scanner("field_strength_t"), _apart(1.2)),
    _Property("echo time in ms", _scanner("echo_time_ms"), _apart(1.25)),
    _Property("fat suppression", _scanner("fat_suppression"), ne),
    _Property("b-values", lambda each: each["exam"]["b_values"], other_b_range),
    _Property("slice spacing in mm", lambda each: _spacing_mm(each, 2), _apart(1.45)),
    _Property("pixel size in mm", lambda each: _spacing_mm(each, 0), _apart(2)),
    _Property("source of ADC", lambda each: each["exam"].get("adc_source", "fit"), ne),
    _Property("ADC fit", lambda each: each["maps"]["settings"]["fit"]),
    _Property("distortion correction", lambda each: any(each["maps"].get("distortions_mm", ()))),
    _Property("model", lambda each: "{name} ({sha256:.8})".format(**each["analysis"]["model"]), ne),
    _Property("source of the skeleton", _skeleton_source, ne),
    _Property("histogram matching", lambda each: each["maps"]["settings"].get("match_histograms", False), ne),
    _Property("lesion threshold", lambda each: each["analysis"]["lesion_rule"]["threshold"], ne),
    _Property("smallest lesion in ml", lambda each: each["analysis"]["lesion_rule"]["min_volume_ml"], ne),
)


def identity_notices(identities: Sequence[Identity], *, same_patient: bool) -> list[Notice]:
    """Refuses different patients, and visits out of order, which would turn progression into response."""
    found = []
    pairs = list(combinations(identities, 2))
    if differing := sorted({field for first, second in pairs for field in _differing(first, second)}):
        if not same_patient:
            cause = f"The cases are of different patients: they differ in {' and '.join(differing)}."
            raise InputError(cause, "Check the folders. If it is one patient even so, give --same-patient.")
        message = f"The cases differ in {' and '.join(differing)}, and were declared to be of one patient."
        found.append(Notice("identity-overridden", message))
    elif not all(identity.patient_id for identity in identities):
        message = "A case has no patient ID, so the program could not check that all are of the same patient."
        found.append(Notice("identity-unchecked", message))
    dates = list(map(study_date, identities))
    if (known := [each for each in dates if each]) != sorted(known):
        raise InputError("The cases are not in the order of their study dates.", "Give the earliest first.")
    if None in dates:
        found.append(Notice("order-unchecked", "A case has no study date, so the visits are taken in the given order."))
    return found


def study_date(identity: Identity) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(identity.study_date, "%Y%m%d").date()
    return None


def why_unusable(review: Review) -> str | None:
    if "analysis" not in review.provenance:
        return "has maps only. Analyse it"
    if review.is_lymphoma:
        return "was analysed for lymphoma, and the criteria here are for bone disease. Read its TDV from its own report"
    if review.doubt or "relative_signal" not in review.maps:
        return "has no reliable skeleton. Correct the skeleton, and analyse it again"
    if any(notice.code == "skeleton-changed" for notice in notices(review)):
        return "had its skeleton changed after the lesions were found. Analyse it again"
    return None


def differences(first: Review, second: Review) -> tuple[list[str], list[Notice]]:
    """Of two usable cases: those that would mislead, and those that are only to be named."""
    misleading, named = [], []
    for each in _PROPERTIES:
        before, after = each.read(_as_read(first)), each.read(_as_read(second))
        if before != after and None not in (before, after):
            text = f"Changed {each.title}: from {_shown(before)} to {_shown(after)}."
            if each.misleads(before, after):
                misleading.append(text)
            else:
                named.append(Notice("protocol-changed", text))
    if not (first.provenance["exam"]["scanner"] and second.provenance["exam"]["scanner"]):
        message = "Image files do not name their scanner, so a change of scanner or sequence could not be checked for."
        named.append(Notice("scanner-unchecked", message))
    if first.provenance["fingerprint"] == second.provenance["fingerprint"]:
        named.append(Notice("same-exam", "Both cases are of the same exam, so only their masks can differ."))
    if ("lesions" in first.edited) != ("lesions" in second.edited):
        named.append(Notice("one-visit-corrected", "A reader corrected the lesions of one visit, but not the other's."))
    return misleading, named


def why_unmatched(pair: Pair) -> str | None:
    before_ml, after_ml = (each.volume_ml for each in pair.shared_skeletons)
    if min(before_ml, after_ml) < _LEAST_SHARED_BONE_ML:
        return "The visits cover too little of the same skeleton."
    if pair.skeleton_dice < _LEAST_SKELETON_DICE:
        return (
            f"The visits could not be registered: their skeletons overlap with a Dice of {pair.skeleton_dice:.2f}. "
            "Check that they show the same part of the same patient."
        )
    if _apart(_MOST_SKELETON_RATIO)(before_ml, after_ml):
        return f"The same part of the skeleton measures {before_ml:.0f} and then {after_ml:.0f} ml: check both masks."
    if pair.shared_lesions[0].volume_ml < _LEAST_SHARED_DISEASE * pair.baseline.lesions.volume_ml:
        return "Nearly all of the baseline's disease lies outside the follow-up's images."
    return None


def _as_read(review: Review) -> dict[str, Any]:
    """Its provenance, with the threshold that the reader chose in place of the analysis's."""
    analysis, correction = review.provenance["analysis"], review.corrections.get("lesions")
    chosen = {"threshold": correction.threshold} if correction and correction.threshold else {}
    return review.provenance | {"analysis": analysis | {"lesion_rule": analysis["lesion_rule"] | chosen}}


def _spacing_mm(provenance: dict[str, Any], axis: int) -> float:
    grids = provenance["exam"]["station_grids"]
    return round(grids[(len(grids) - 1) // 2]["spacing_mm"][axis], 1)


def _differing(first: Identity, second: Identity) -> list[str]:
    def letters(name: str) -> list[str]:
        return re.findall(r"[^\W_]+", name.partition("=")[0].casefold())

    fields = {
        "patient ID": (first.patient_id.strip(), second.patient_id.strip()),
        "name": (letters(first.patient_name), letters(second.patient_name)),
        "birth date": (first.birth_date, second.birth_date),
    }
    return [title for title, (one, other) in fields.items() if one and other and one != other]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return b_list(value) if isinstance(value, list) else f"{value:g}" if isinstance(value, float) else str(value)
