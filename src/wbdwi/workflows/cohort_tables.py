"""A batch's table, its index page, and the one table that says where each case came from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.exam import b_list
from wbdwi.core.failures import explain
from wbdwi.formats.case import REPORT, RESULTS, Case
from wbdwi.formats.cohort import INDEX, SOURCES, TABLE, Cohort
from wbdwi.formats.exam_finder import FoundExam
from wbdwi.formats.report.page import template
from wbdwi.formats.tables import write_table
from wbdwi.workflows.review import summary

_DUPLICATE = {"code": "duplicate-exam", "message": "Another case of this cohort has the very same images."}

_SET_ASIDE = {
    "code": "corrections-set-aside",
    "message": "The exam's images changed after a reader had corrected it, so these figures are automatic. "
    "The corrected case is in replaced/: correct this one anew, or delete that one.",
}


@dataclass
class _Entry:
    name: str
    failure: str
    figures: dict[str, Any] = field(default_factory=dict)
    warnings: list[dict[str, str]] = field(default_factory=list)
    fingerprint: str | None = None
    lacks_tdv: bool = False

    @property
    def worst_first(self) -> tuple[Any, ...]:
        return not self.failure, not self.lacks_tdv, -len(self.warnings), -(self.figures.get("tdv_ml") or 0), self.name


def write_cohort(cohort: Cohort, exams: Mapping[str, FoundExam]) -> dict[str, str]:
    """Returns why each failed exam failed. Such an exam gets no figures, even if an earlier run left some."""
    entries = [_entry(cohort, name) for name in sorted(exams)]
    copies = Counter(entry.fingerprint for entry in entries)
    for entry in entries:
        entry.warnings += [_DUPLICATE] * (entry.fingerprint is not None and copies[entry.fingerprint] > 1)

    columns = dict.fromkeys(column for entry in entries for column in entry.figures or summary({}))
    rows = (
        {
            "case": entry.name,
            "status": "failed" if entry.failure else "done",
            **entry.figures,
            "warnings": " ".join(dict.fromkeys(warning["code"] for warning in entry.warnings)),
            "failure": entry.failure,
        }
        for entry in entries
    )
    with replacing(cohort.folder / TABLE) as path:
        write_table(path, ["case", "status", *columns, "warnings", "failure"], rows)
    with replacing(cohort.folder / SOURCES) as path:
        sources = (
            {"case": name, "source": exam.path.as_posix(), "study_uid": exam.study.partition(" ")[0]}
            for name, exam in exams.items()
        )
        write_table(path, ["case", "source", "study_uid"], sources)
    with replacing(cohort.folder / INDEX) as path:
        page = template("cohort.html").stream(
            entries=sorted(entries, key=lambda entry: entry.worst_first),
            mip=lambda name: cohort.read_record(name).mip,  # one at a time, however large the cohort
            report=lambda name: (cohort.case(name).folder / REPORT).relative_to(cohort.folder).as_posix(),
        )
        page.dump(str(path), encoding="utf-8", errors="replace")
    return {entry.name: entry.failure for entry in entries if entry.failure}


def _entry(cohort: Cohort, name: str) -> _Entry:
    record, case = cohort.read_record(name), cohort.case(name)
    if record.failure or not case.is_complete:
        return _Entry(name, record.failure or "Its case is unfinished. Run the batch again.")
    try:
        content, fingerprint = case.read_json(RESULTS), case.read_provenance()["fingerprint"]
        patient_id = case.read_identity().patient_id or None
    except (InputError, OSError) as error:
        return _Entry(name, " ".join(explain(error)))
    figures = {
        **summary(content),
        "lesion_mask": content.get("lesions", {}).get("mask"),
        "stations": content["stations"],
        "b_values": b_list(content["b_values"]),
        "simulated": "yes" if content["simulated"] else "no",
        "patient": patient_id and cohort.opaque_name("patient", patient_id),
        **{f"{mask}_mask": content[mask]["mask"] for mask in ("skeleton", "marrow") if mask in content},
    }
    lacks_tdv = "lesions" in content and figures["tdv_ml"] is None
    warnings = content["warnings"] + record.warnings
    if not case.has_edits and any(Case(folder).has_edits for folder in cohort.shelved_folders(name)):
        warnings.append(_SET_ASIDE)
    return _Entry(name, "", figures, warnings, fingerprint, lacks_tdv)
