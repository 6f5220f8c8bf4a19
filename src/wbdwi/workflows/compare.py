"""`compare`: what has changed between a patient's visits."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.analysis.change import median
from wbdwi.analysis.limits import Limits
from wbdwi.analysis.trend import changes_where_all_reach
from wbdwi.core.atomic import new_folder, staging_in
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice
from wbdwi.core.progress import Progress, silent
from wbdwi.core.version import VERSION
from wbdwi.formats.json_files import write_json
from wbdwi.workflows.assess import assessments_of
from wbdwi.workflows.comparability import identity_notices, study_date, why_unusable
from wbdwi.workflows.comparison import Comparison, StoredVisit
from wbdwi.workflows.comparison_page import render_comparison
from wbdwi.workflows.review import notices

FORMAT = 1
NUMBERS, PAGE = "comparison.json", "comparison.html"


def compare(
    baseline: str | PathLike[str],
    follow_up: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str],
    *,
    same_patient: bool = False,
    tdv_limit: float | None = Limits.tdv_limit,
    adc_limit: float = Limits.adc_limit,
    lesion_volume_limit: float = Limits.lesion_volume_limit,
    lesion_adc_limit: float = Limits.lesion_adc_limit,
    min_change_ml: float = Limits.min_change_ml,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Compare the last case of `follow_up` with the baseline; several give a trend too. Returns `comparison.json`.

    No case is changed. `out` is a new folder, or that of an earlier comparison.
    """
    limits = Limits(tdv_limit, adc_limit, lesion_volume_limit, lesion_adc_limit, min_change_ml)
    later = [follow_up] if isinstance(follow_up, str | PathLike) else list(follow_up)
    if not later:
        raise InputError("There is nothing to compare the baseline with.", "Give a follow-up case.")
    progress(0, "Reading the cases")
    titles = ["The follow-up"] if len(later) == 1 else [f"Follow-up {place + 1}" for place in range(len(later))]
    visits = list(map(StoredVisit.read, ["The baseline", *titles], map(Path, [baseline, *later])))
    first, last = visits[0], visits[-1]
    warnings = identity_notices([each.review.identity for each in visits], same_patient=same_patient)
    assessments = assessments_of(last.case, first.review, last.review)

    with (staging_in if Path(out, NUMBERS).is_file() else new_folder)(Path(out)) as folder:
        from_baseline, from_previous = _comparisons(visits, limits, progress)
        progress(0.9, "Drawing the report")
        main, to_check = from_baseline[-1], list(from_baseline[-1].to_check)
        if from_previous[-1].suggestion in ("progression", "mixed") and from_previous[-1] is not main:
            to_check.insert(0, f"Against the previous visit, the suggestion is {from_previous[-1].suggestion}.")
        content = {
            "format": FORMAT,
            "version": VERSION,
            "intended_use": "Research use only",
            "simulated": any(each.review.provenance["exam"]["simulated"] for each in visits),
            "suggestion": main.suggestion,
            "reasons": main.reasons,
            "to_check": to_check,
            "warnings": [asdict(notice) for notice in warnings + main.notices + _own_notices(first, last)],
            "limits": asdict(limits),
            "visits": [_described(each, first) for each in visits],
            **main.figures(),
            "assessments": assessments,
            "trend": _trend(from_baseline, from_previous) if len(later) > 1 else None,
        }
        (folder / PAGE).write_text(render_comparison(content, visits, from_baseline), encoding="utf-8")
        write_json(folder / NUMBERS, content)
    progress(1, "Done")
    return content


def _comparisons(
    visits: Sequence[StoredVisit], limits: Limits, progress: Progress
) -> tuple[list[Comparison], list[Comparison]]:
    """Each later visit against the baseline, and against the visit before it."""
    from_baseline, from_previous = [], []
    for place in range(1, len(visits)):
        progress(0.1 + 0.8 * (place - 1) / (len(visits) - 1), "Registering the visits")
        from_baseline.append(against := Comparison(visits[0], visits[place], limits))
        from_previous.append(Comparison(visits[place - 1], visits[place], limits) if place > 1 else against)
    return from_baseline, from_previous


def _own_notices(*visits: StoredVisit) -> list[Notice]:
    return [Notice(each.code, f"{visit.title}: {each.message}") for visit in visits for each in notices(visit.review)]


def _described(stored: StoredVisit, baseline: StoredVisit) -> dict[str, Any]:
    """With the figures of its whole exam, which may cover more than the others."""
    review = stored.review
    start, day = study_date(baseline.review.identity), study_date(review.identity)
    visit = None if why_unusable(review) else stored.visit
    return {
        "fingerprint": review.provenance["fingerprint"],
        "days_from_baseline": (day - start).days if day and start else None,
        "mask": visit and ("edited" if visit.is_reviewed else "auto"),
        "tdv_ml": visit and visit.lesions.volume_ml,
        "adc_median_um2_s": visit and median(visit.lesions.values(visit.adc_um2_s)),
    }


def _trend(from_baseline: Sequence[Comparison], from_previous: Sequence[Comparison]) -> list[dict[str, Any]]:
    """A point for each visit. One that cannot be compared with the baseline has no figures."""
    pairs = [each.pair for each in from_baseline if each.pair]
    changes = dict(zip(pairs, changes_where_all_reach(pairs), strict=True)) if pairs else {}
    start = next(iter(changes.values()), None)
    points: list[dict[str, Any]] = [
        {
            "tdv_ml": start and start.baseline_ml,
            "adc_median_um2_s": start and start.baseline_adc_um2_s,
            "carried_adc_um2_s": start and start.baseline_adc_um2_s,
            "against_baseline": None,
            "against_previous": None,
            "notes": [],
        }
    ]
    for against, previous in zip(from_baseline, from_previous, strict=True):
        change = changes[against.pair] if against.pair else None
        changed = [notice.message for notice in against.notices if notice.code == "protocol-changed"]
        points.append(
            {
                "tdv_ml": change and change.follow_up_ml,
                "adc_median_um2_s": change and change.follow_up_adc_um2_s,
                "carried_adc_um2_s": change and change.carried_adc_um2_s,
                "against_baseline": against.suggestion,
                "against_previous": previous.suggestion,
                "notes": changed if change else against.reasons,
            }
        )
    return points
