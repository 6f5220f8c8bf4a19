"""`assess`: store the response category that a reader gives a region."""

from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.core.progress import Progress, silent
from wbdwi.formats.assessments import WITHDRAWN, Assessment, read_assessments, write_assessments
from wbdwi.formats.case import Case
from wbdwi.formats.edits import mask_digest
from wbdwi.workflows.comparability import identity_notices
from wbdwi.workflows.review import Review


def assess(
    baseline: str | PathLike[str],
    follow_up: str | PathLike[str],
    *,
    region: str,
    category: int,
    secondary: int | None = None,
    reader: str = "",
    same_patient: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Category 0 withdraws the region's. Returns all that the follow-up holds against this baseline, by region."""
    progress(0, "Reading the cases")
    case = Case.open(Path(follow_up))
    first, second = (Review.read(each, with_marrow=False) for each in (Case.open(Path(baseline)), case))
    identity_notices([first.identity, second.identity], same_patient=same_patient)
    fingerprint = first.provenance["fingerprint"]
    given = Assessment(fingerprint, region, category, secondary, reader, _digests(first, second))
    with case.staged() as staging:
        kept = [each for each in read_assessments(case) if (each.baseline, each.region) != (fingerprint, region)]
        write_assessments(staging, kept + [given] * (category != WITHDRAWN))
    return assessments_of(case, first, second)


def assessments_of(case: Case, first: Review, second: Review) -> dict[str, Any]:
    digests = _digests(first, second)
    return {
        each.region: {
            "category": each.category,
            "secondary": each.secondary,
            "reader": each.reader,
            "masks_changed": each.masks_sha256 != digests,
        }
        for each in read_assessments(case)
        if each.baseline == first.provenance["fingerprint"]
    }


def _digests(*reviews: Review) -> list[str | None]:
    return [mask_digest(review.masks.get("lesions")) for review in reviews]
