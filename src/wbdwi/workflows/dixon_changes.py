"""Whether what a case holds of an exam's Dixon images is still of them. A case is known by its DWI alone."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.dixon import MAP_NAMES
from wbdwi.analysis.marrow import prepare_dixon
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Notice, Request
from wbdwi.formats.case import Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.segmentations import MARROW
from wbdwi.workflows.marrow_review import DROPPED_MARROW, MarrowReview

DIXON_MAPS = (*MAP_NAMES.values(), "fat_fraction", "water_fraction")
DIGEST = "dixon_sha256"
_MAPS_OUTDATED = Notice(
    "dixon-changed",
    "The Dixon images have changed since the DWI was analysed, so its fat fractions were removed. Analyse it again.",
)


@dataclass(frozen=True)
class DixonCheck:
    """`marrow` and `analyze` may choose different Dixon series, so a difference is checked in both ways."""

    path: Path
    request: Request
    found: Exam

    def current_marrow(self, case: Case) -> tuple[MarrowReview | None, dict[str, Any]]:
        """The case's marrow unless it is outdated, and what a new provenance must hold of it."""
        earlier = case.read_provenance() if case.is_complete else {}
        if not (marrow := MarrowReview.read(case)):
            return None, {key: earlier[key] for key in [DROPPED_MARROW] if key in earlier}
        if _is_of(marrow, self.found) or _is_of(marrow, self._read(marrow.record.get("contrast"), for_marrow=True)):
            return marrow, {MARROW: marrow.record, "files": marrow.files}
        return None, {DROPPED_MARROW: {DIGEST: marrow.record.get(DIGEST)}}

    def has_changed_since(self, maps_record: dict[str, Any]) -> bool:
        """Since the DWI's maps were made. A record of version 0.1 does not tell."""
        if (digest := maps_record.get(DIGEST, self.found.dixon_digest)) == self.found.dixon_digest:
            return False
        return not self.request.for_marrow or digest != self._read(None, for_marrow=False).dixon_digest

    def without_outdated_maps(self, provenance: dict[str, Any]) -> dict[str, Any]:
        record, paths = provenance["maps"], {f"maps/{name}.nrrd" for name in DIXON_MAPS}
        if paths.isdisjoint(provenance["files"]) or not self.has_changed_since(record):
            return provenance
        files = [path for path in provenance["files"] if path not in paths]
        return provenance | {
            "files": files,
            "maps": record | {"warnings": [*record["warnings"], asdict(_MAPS_OUTDATED)]},
        }

    def _read(self, contrast: str | None, *, for_marrow: bool) -> Exam:
        try:
            return read_exam(self.path, request=replace(self.request, contrast=contrast, for_marrow=for_marrow))
        except InputError:
            return Exam([])


def refuse_mask_of_other_images(case: Case, earlier: dict[str, Any], digest: str | None) -> None:
    drawn_on = (earlier.get(MARROW) or earlier.get(DROPPED_MARROW, {})).get(DIGEST)
    if drawn_on not in (None, digest) and (files := case.edits.stamps()[MARROW]):
        raise InputError(
            f"The Dixon images have changed since edited/{files[0][0]} was drawn on them.",
            "Move it out of edited/, and run the job again. Put it back afterwards if it still fits.",
        )


def _is_of(marrow: MarrowReview, exam: Exam) -> bool:
    if DIGEST in marrow.record or not exam.dixon:
        return marrow.record.get(DIGEST, "") == exam.dixon_digest
    # An older case has no digest, but it has the images as they were prepared.
    now = prepare_dixon(exam.dixon, is_axial=marrow.record["plane"] == "axial")
    image, fraction = marrow.maps["image"], marrow.maps.get("fat_fraction")
    if not any(each.grid.matches(image.grid) and np.allclose(each.array, image.array) for each in now.images.values()):
        return False
    if fraction and now.fat_fraction:
        return not (np.abs(fraction.array - now.fat_fraction.array) > 1e-3).any()
    return fraction is now.fat_fraction
