"""The label audit: where someone's labels disagree with what the model is confident of."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from wbdwi.core.errors import InputError
from wbdwi_slicer import application
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.regions import RegionTable
from wbdwi_slicer.panels.texts import counted
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.analysis.doubts import Disagreement
    from wbdwi.core.voxels import Voxels

_FINDINGS = {"unlabelled": "Left out", "mislabelled": "Labelled in error"}


class AuditPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session) -> None:
        super().__init__("Audit", session)
        self._table = RegionTable(self, self.ui.findings, next_key="M", previous_key="Shift+M")
        self._regions: list[Voxels] = []
        self._cells: list[list[str]] = []
        self.on_path(self.ui.labels, self._forget)
        self.on(self.ui.audit, "clicked()", self._audit)

    def applies(self) -> bool:
        return self.viewer.reading.is_analysed

    def start_case(self) -> None:
        self._forget()

    def show_case(self) -> None:
        self.widget.enabled = not self.session.task
        self.ui.findings.setVisible(bool(self._regions))
        self._table.show(self._regions, lambda: self._cells)

    def _forget(self) -> None:
        self._regions, self._cells, self.ui.summary.text = [], [], ""
        if self.session.viewer:
            self.viewer.show_disputed([])

    def _audit(self) -> None:
        from wbdwi.workflows.audit import disagreements

        self._forget()
        if (path := application.typed_path(self.ui.labels.currentPath)) is None:
            raise InputError("No labels are chosen.", "Give a label image of this exam.")
        compare = partial(disagreements, path, self.viewer.reading.probability)
        self.session.load("Comparing the labels", compare, self._show_found)

    def _show_found(self, found: list[Disagreement]) -> None:
        from wbdwi.workflows.audit import describe_disagreement

        rows = [describe_disagreement(number, each) for number, each in enumerate(found, start=1)]
        self._regions = [each.voxels for each in found]
        self._cells = [
            [str(row["number"]), _FINDINGS[row["kind"]], f"{row['volume_ml']:.1f}", f"{row['s_mm']:z.0f}"]
            for row in rows
        ]
        self.ui.summary.text = (
            f"The labels contradict the model in {counted(len(found), 'place')}, shown in purple. Either may be wrong."
            if found
            else "The labels agree with the model wherever it is confident."
        )
        self.viewer.show_disputed(self._regions)
        if found:
            self.viewer.look_at(self._regions[0])
