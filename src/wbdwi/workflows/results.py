"""The last step of every job: numbers, table and report from maps and masks."""

import hashlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from wbdwi.analysis.statistics import LesionRow, adc_statistics, lesion_rows, volume_ml
from wbdwi.core.exam import Identity, Notice
from wbdwi.core.progress import Progress
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.case import FORMAT, LESION_TABLE, REPORT, RESULTS, Case
from wbdwi.formats.report.page import render_report
from wbdwi.formats.tables import write_number_table
from wbdwi.workflows.figures import draw_figures


@dataclass(frozen=True, eq=False)
class Review:
    """All that the results are made from."""

    provenance: dict[str, Any]
    identity: Identity
    maps: dict[str, Volume]
    automatic: dict[str, Volume]
    edited: dict[str, Volume]

    @property
    def doubt(self) -> str | None:
        return self.provenance.get("analysis", {}).get("doubt")

    @property
    def masks(self) -> dict[str, Volume]:
        """Those that numbers may rest on: a reader's, and the automatic ones unless they are in doubt."""
        return ({} if self.doubt else self.automatic) | self.edited


@dataclass(frozen=True)
class Results:
    """What a job found. A figure is None where it is undefined or its step has not run."""

    case: Path
    content: dict[str, Any]  # as in results.json
    lesions: list[LesionRow]

    @property
    def report(self) -> Path:
        return self.case / REPORT

    @property
    def tdv_ml(self) -> float | None:
        return self.content.get("lesions", {}).get("tdv_ml")

    @property
    def adc_median_um2_s(self) -> float | None:
        return self.content.get("lesions", {}).get("adc_median_um2_s")

    @property
    def skeleton_ml(self) -> float | None:
        return self.content.get("skeleton", {}).get("volume_ml")

    @property
    def warnings(self) -> list[Notice]:
        return [Notice(**warning) for warning in self.content["warnings"]]


def high_b_name(provenance: dict[str, Any]) -> str:
    return f"b{max(provenance['exam']['b_values']):g}"


def mask_digest(mask: Volume | None) -> str | None:
    return None if mask is None else hashlib.sha256(mask.array.tobytes()).hexdigest()


def write_results(staging: Case, review: Review, destination: Path, progress: Progress) -> Results:
    progress(0, "Computing statistics")
    masks, adc = review.masks, review.maps["adc"]
    rows = lesion_rows(adc, masks["lesions"]) if "lesions" in masks else []
    content = _content(review, rows)
    if "lesions" in content:
        write_number_table(staging.folder / LESION_TABLE, [each.name for each in fields(LesionRow)], map(asdict, rows))
    progress(0.2, "Drawing the report")
    figures = draw_figures(review.maps[high_b_name(review.provenance)], review.maps, masks, rows)
    page = render_report(content, review.provenance, review.identity, [asdict(row) for row in rows], figures)
    (staging.folder / REPORT).write_text(page, encoding="utf-8")
    staging.write_json(RESULTS, content)
    progress(1, "Done")
    return Results(destination, content, rows)


def _content(review: Review, rows: list[LesionRow]) -> dict[str, Any]:
    exam = review.provenance["exam"]
    content = {
        "format": FORMAT,
        "version": VERSION,
        "intended_use": "Research use only",
        "simulated": exam["simulated"],
        "b_values": exam["b_values"],
        "stations": exam["stations"],
    }
    for name, volume_key in (("skeleton", "volume_ml"), ("lesions", "tdv_ml")):
        if mask := review.masks.get(name):
            source = "edited" if name in review.edited else "auto"
            content[name] = {volume_key: volume_ml(mask), "mask": source, **adc_statistics(review.maps["adc"], mask)}
        elif name in review.automatic:
            content[name] = {volume_key: None, "mask": None, "adc_median_um2_s": None}
    if "lesions" in content:
        content["lesions"]["count"] = len(rows) if "lesions" in review.masks else None
    steps = (review.provenance.get(step, {}) for step in ("maps", "analysis"))
    content["warnings"] = [
        *map(asdict, _mask_notices(review)),
        *(each for step in steps for each in step.get("warnings", [])),
    ]
    return content


def _mask_notices(review: Review) -> list[Notice]:
    masks = review.masks
    if review.doubt and "lesions" not in masks:
        message = (
            f"No reliable skeleton was found ({review.doubt}), so there is no TDV. Check that this is body DWI. "
            "If it is, put a corrected mask in edited/ and run `wbdwi analyze` again."
        )
        return [Notice("skeleton-unreliable", message)]
    searched = review.provenance.get("analysis", {}).get("edited_skeleton_sha256")
    if "lesions" in masks and "lesions" not in review.edited and searched != mask_digest(review.edited.get("skeleton")):
        message = (
            "The skeleton was changed after the lesions were found, so TDV does not reflect that change. "
            "Run `wbdwi analyze` again to find lesions within the present skeleton."
        )
        return [Notice("skeleton-changed", message)]
    return []
