"""Findings that are not in TDV, for the reader to add or dismiss."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import qt

from wbdwi.core.errors import InputError
from wbdwi.core.places import place_title
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.regions import RegionTable
from wbdwi_slicer.panels.texts import whole
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.analysis.inventory import Inventory
    from wbdwi.core.voxels import Voxels


class CandidatesPanel(CasePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Candidates", session)
        ui = self.ui
        self._table = RegionTable(self, ui.candidates, next_key="J", previous_key="U")
        for column, pixels in enumerate((120, 44, 44)):  # the rest is for the reason
            ui.candidates.horizontalHeader().setSectionResizeMode(column, qt.QHeaderView.Interactive)
            ui.candidates.setColumnWidth(column, pixels)
        self._listed: list[Voxels] = []
        self._listed_for: object = None  # the inventory's own list
        self.on(ui.addToTdv, "clicked()", lambda: session.edit(lambda reading: reading.accept(self._chosen())))
        self.on(ui.dismiss, "clicked()", lambda: session.edit(lambda reading: reading.remove_lesion(self._chosen())))

    def applies(self) -> bool:
        return self.viewer.reading.is_measured("lesions") and bool(self._inventory.candidates)

    def start_case(self) -> None:
        self._listed_for = None

    def show_case(self) -> None:
        from wbdwi.analysis.candidates import REASON_TEXTS

        ui, candidates = self.ui, self._inventory.candidates
        self.widget.enabled = not self.session.task
        if candidates is not self._listed_for:
            self._listed_for, self._listed = candidates, [each.voxels for each in candidates]
        ui.section.text = f"To check: {len(candidates)} not in TDV"
        self._table.show(self._listed, self._cells)
        place = self.viewer.place_of_point(self._listed)
        ui.addToTdv.enabled = ui.dismiss.enabled = place is not None
        if place is None:
            ui.why.text = "Click a finding to see it."
            return
        row = self._inventory.candidate_rows[place]
        lines = [
            f"{whole(row.long_axis_mm)} × {whole(row.short_axis_mm)} mm. {REASON_TEXTS[candidates[place].reason]}."
        ]
        if row.kind in ("node", "viscus"):
            lines.append("It has a volume of its own unless you dismiss it. Add it to TDV only if it is bone disease.")
        ui.why.text = " ".join(lines)

    @property
    def _inventory(self) -> Inventory:
        return self.viewer.reading.draft.inventory

    def _cells(self) -> list[list[str]]:
        from wbdwi.analysis.candidates import REASON_TITLES

        return [
            [place_title(asdict(row)), f"{row.volume_ml:.1f}", whole(row.adc_median_um2_s), REASON_TITLES[each.reason]]
            for each, row in zip(self._inventory.candidates, self._inventory.candidate_rows, strict=True)
        ]

    def _chosen(self) -> Voxels:
        if (place := self.viewer.place_of_point(self._listed)) is None:
            raise InputError("No finding of the list is under the crosshair.", "Click on one in the table.")
        return self._listed[place]
