"""The open case against an earlier one, and the reader's response categories."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
import numpy as np
import qt

from wbdwi.core.categories import ASSESSED_REGIONS, CATEGORIES
from wbdwi.core.errors import InputError
from wbdwi_slicer import application
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.sources import fill_box, saved_cases
from wbdwi_slicer.session import WATCH_MS, Message, Session, timer


class FollowUpPanel(CasePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("FollowUp", session)
        ui = self.ui
        self._found: dict[str, Any] | None = None  # comparison.json
        self._draft: object = None
        self._has_baseline_changed: Callable[[], bool] = bool  # since the comparison
        self._watching = timer(WATCH_MS, self._check_baseline)
        ui.folder.filters = ctk.ctkPathLineEdit.Dirs
        for box, nothing in ((ui.category, "No category"), (ui.secondary, "No second pattern")):
            box.addItems([nothing, *(f"{number}: {meaning}" for number, meaning in CATEGORIES.items())])
        for table in (ui.lesions, ui.regions):
            table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
            table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        self.on(ui.cases, "activated(int)", self._choose_saved)
        self.on_path(ui.folder, self._forget)
        self.on(ui.compare, "clicked()", lambda: self._compare(open_report=False))
        self.on(ui.report, "clicked()", lambda: self._compare(open_report=True))
        self.on(ui.lesions, "cellClicked(int,int)", lambda row, _: self._look_at(row))
        self.on(ui.regions, "currentCellChanged(int,int,int,int)", lambda row, *_: self._choose_region(row))
        self.on(ui.assign, "clicked()", self._assign)

    def applies(self) -> bool:
        return self.viewer.reading.is_analysed

    def enter(self) -> None:
        self._watching.start()

    def exit(self) -> None:
        self._watching.stop()

    def start_case(self) -> None:
        ui, own = self.ui, self.viewer.reading.case.folder
        ui.folder.currentPath = ""
        self._forget()
        others = {path: title for path, title in saved_cases().items() if Path(path).resolve() != own}
        fill_box(ui.cases, others, "Choose a saved case", "No other case has been saved")
        ui.cases.currentIndex = 0

    def show_case(self) -> None:
        ui, reading = self.ui, self.viewer.reading
        if reading.draft is not self._draft:  # the comparison was of other masks
            self._draft, self._found = reading.draft, None
        self.widget.enabled = not self.session.task
        ui.outcome.setVisible(self._found is not None)

    def _forget(self) -> None:
        self._found, self.ui.samePatient.checked = None, False

    def _check_baseline(self) -> None:
        if self._found and self.session.viewer and not self.session.task and self._has_baseline_changed():
            self._found, self.session.message = None, Message("The baseline has changed. Compare the visits again.")
            self.session.changed()

    def _choose_saved(self, index: int) -> None:
        self.ui.folder.currentPath = str(self.ui.cases.itemData(index) or "")

    def _visits(self) -> dict[str, Any]:
        if (baseline := application.typed_path(self.ui.folder.currentPath)) is None:
            raise InputError("No baseline is chosen.", "Choose a saved case, or give a case's folder.")
        case = self.viewer.reading.case.folder
        return {"baseline": baseline, "follow_up": case, "same_patient": self.ui.samePatient.checked}

    def _compare(self, *, open_report: bool) -> None:
        name = application.case_name(self.viewer.reading.provenance["fingerprint"])
        out = application.cases_folder() / "comparisons" / name
        self._found, self._has_baseline_changed = None, _watch(self._visits()["baseline"])

        def compared(found: dict[str, Any]) -> None:
            self._show_comparison(found)
            if open_report:
                application.open_with_system(out / "comparison.html")

        self.session.run("compare", {**self._visits(), "out": out}, compared)

    def _show_comparison(self, found: dict[str, Any]) -> None:
        ui, self._found = self.ui, found
        ui.suggestion.text = f"Suggestion: {found['suggestion']}"
        overall = found["overall"]
        figures = [f"TDV {_volumes(overall)} ml and ADC {_adc(overall)}, where both visits reach."] if overall else []
        ui.reasons.plainText = "\n".join(
            [*figures, *found["reasons"], *(f"To check: {each}" for each in found["to_check"])]
        )
        ui.warnings.plainText = "\n".join(warning["message"] for warning in found["warnings"])
        ui.warnings.setVisible(bool(found["warnings"]))
        _fill(ui.lesions, list(map(_lesion_cells, found["lesions"] or [])))
        ui.lesions.setVisible(bool(found["lesions"]))
        self._show_assessments(found["assessments"])

    def _show_assessments(self, assessments: dict[str, Any]) -> None:
        assert self._found
        self._found["assessments"] = assessments
        rows = []
        for name in ASSESSED_REGIONS:
            region, given = self._region(name), assessments.get(name, {})
            change = region.get("change")
            suggested = _category(region.get("suggested_category"), region.get("suggested_secondary"))
            assigned = _category(given.get("category"), given.get("secondary")) + "?" * given.get("masks_changed", 0)
            figures = [_volumes(change), _adc(change)] if change else ["", ""]
            rows.append([name.replace("_", " ").capitalize(), *figures, suggested, assigned])
        _fill(self.ui.regions, rows)
        self._choose_region(self.ui.regions.currentRow())

    def _region(self, name: str) -> dict[str, Any]:
        regions = (self._found or {}).get("regions") or []
        return next((region for region in regions if region["name"] == name), {})

    def _choose_region(self, row: int) -> None:
        """The boxes never start at the suggestion: the category must be the reader's own choice."""
        ui, name = self.ui, ASSESSED_REGIONS[row] if row >= 0 else ""
        given = (self._found or {}).get("assessments", {}).get(name, {})
        ui.category.currentIndex, ui.secondary.currentIndex = given.get("category", 0), given.get("secondary") or 0
        why = self._region(name).get("why", ["There is no suggestion for it." if name else "Click a region."])
        outdated = ["Your category was given before the masks changed."] * given.get("masks_changed", False)
        ui.why.plainText = "\n".join(why + outdated)
        ui.assign.enabled = bool(name)

    def _assign(self) -> None:
        ui = self.ui
        given = {
            "region": ASSESSED_REGIONS[ui.regions.currentRow()],
            "category": ui.category.currentIndex,
            "secondary": ui.secondary.currentIndex or None,
        }
        self.session.run("assess", self._visits() | given, self._show_assessments)

    def _look_at(self, row: int) -> None:
        assert self._found
        lesion, grid = self._found["lesions"][row], self.viewer.reading.grid
        if (numbers := lesion["follow_up_numbers"]) and not lesion.get("diffuse"):
            self.viewer.look_at(self.viewer.lesions[numbers[0] - 1])
        elif centre_mm := lesion["follow_up_centre_mm"]:
            index = np.rint(grid.to_index(centre_mm)).astype(int)
            self.viewer.look_at(int(np.ravel_multi_index(tuple(index), grid.shape, mode="clip")))


def _watch(folder: Path) -> Callable[[], bool]:
    """A function that says whether the case has been changed since now."""
    from wbdwi.formats.case import Case
    from wbdwi.workflows.reading import stamps_of

    before = stamps_of(Case(folder))
    return lambda: stamps_of(Case(folder)) != before


def _fill(table: Any, rows: list[list[str]]) -> None:
    table.rowCount = len(rows)
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            table.setItem(row, column, qt.QTableWidgetItem(text))


def _lesion_cells(lesion: dict[str, Any]) -> list[str]:
    numbers = (", ".join(map(str, lesion[key])) or "–" for key in ("baseline_numbers", "follow_up_numbers"))
    title = "Diffuse" if lesion.get("diffuse") else " → ".join(numbers)
    if lesion["status"] == "not covered":
        return [title, lesion["status"], "", ""]
    is_doubtful = lesion["status"] in ("new", "gone", "grown", "shrunk") and not lesion["seen_in_signal"]
    return [title, lesion["status"] + " (mask only)" * is_doubtful, _volumes(lesion), _adc(lesion)]


def _volumes(change: dict[str, Any]) -> str:
    return f"{change['baseline_ml']:.1f} → {change['follow_up_ml']:.1f}"


def _adc(change: dict[str, Any]) -> str:
    return "–" if change["carried_adc_percent"] is None else f"{change['carried_adc_percent']:+z.0f} %"


def _category(dominant: int | None, secondary: int | None) -> str:
    return " / ".join(str(each) for each in (dominant, secondary) if each)
