"""The last step of every job: numbers, table and report from maps and masks."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wbdwi.analysis.statistics import LesionRow
from wbdwi.core.exam import Notice
from wbdwi.core.progress import Progress
from wbdwi.formats.case import REPORT, Case
from wbdwi.formats.report.page import render_report
from wbdwi.workflows.figures import draw_figures
from wbdwi.workflows.marrow_figures import draw_marrow
from wbdwi.workflows.review import Review, high_b_name, write_numbers


@dataclass(frozen=True)
class Results:
    """What a job found. A figure is None where it is undefined or its step has not run."""

    case: Path
    content: dict[str, Any]  # as in results.json
    lesions: list[LesionRow]  # the focal ones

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
    def pattern(self) -> str | None:
        """`normal`, `focal`, `diffuse`, `focal on diffuse` or `micronodular`."""
        return self.content.get("lesions", {}).get("pattern")

    @property
    def skeleton_ml(self) -> float | None:
        return self.content.get("skeleton", {}).get("volume_ml")

    @property
    def marrow_ml(self) -> float | None:
        return self.content.get("marrow", {}).get("volume_ml")

    @property
    def marrow_fat_fraction(self) -> float | None:
        return self.content.get("marrow", {}).get("fat_fraction_median")

    @property
    def warnings(self) -> list[Notice]:
        return [Notice(**warning) for warning in self.content["warnings"]]


def write_results(staging: Case, review: Review, destination: Path, progress: Progress) -> Results:
    progress(0, "Computing statistics")
    content, rows = write_numbers(staging, review)
    progress(0.2, "Drawing the report")
    figures, marrow_figures = None, draw_marrow(review.marrow) if review.marrow else None
    if review.maps:
        shown = review.maps.get("high_b_matched", review.maps[high_b_name(review.provenance)])
        figures = draw_figures(shown, review.maps, review.masks, rows, content.get("candidates", []))
    page = render_report(content, review.provenance, review.identity, list(map(asdict, rows)), figures, marrow_figures)
    (staging.folder / REPORT).write_text(page, encoding="utf-8")
    progress(1, "Done")
    return Results(destination, content, rows)
