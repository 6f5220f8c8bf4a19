"""The review queue: the places where the network is undecided, each to accept, reject or edit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from wbdwi.core.errors import InputError
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.regions import RegionTable
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.core.voxels import Voxels

_KINDS = ("uncertainty", "aleatoric", "epistemic")


class UncertaintyPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session, use_brush: Callable[[], None]) -> None:
        super().__init__("Uncertainty", session)
        ui = self.ui
        self._table = RegionTable(self, ui.regions, next_key="N", previous_key="P")
        self._draft: object = None
        self._regions: list[Voxels] = []
        self._verdicts: list[str] = []
        self._use_brush = use_brush
        actions: dict[str, Callable[[], None]] = {
            "K": partial(self._decide, keep=True),
            "L": partial(self._decide, keep=False),
            "E": self._edit,
        }
        for button, (key, action) in zip(
            (ui.acceptRegion, ui.rejectRegion, ui.editRegion), actions.items(), strict=True
        ):
            self.on(button, "clicked()", action)
            self.on_keys([key], action)
        self.on(ui.kind, "activated(int)", lambda index: self.viewer.show(uncertainty=_KINDS[index]))

    def applies(self) -> bool:
        return self.viewer.reading.is_analysed

    def show_case(self) -> None:
        ui, reading = self.ui, self.viewer.reading
        if reading.draft is not self._draft:
            # A new list, so that the table is filled again.
            self._draft, self._regions = reading.draft, list(self.viewer.mip.unsure_regions)
            self._verdicts = [reading.verdict_on(region) for region in self._regions]
        self._table.show(self._regions, lambda: list(map(self._cells, range(len(self._regions)))))
        count, done = len(self._regions), sum(map(bool, self._verdicts))
        ui.hint.text = (
            f"The network is undecided about the {reading.subject} here. The most uncertain come first; "
            f"{done} of {count} reviewed."
            if count
            else f"The network is nowhere undecided about the {reading.subject}. It may still be wrong."
        )
        ui.decisions.enabled = bool(count) and not self.session.task
        ui.kindRow.setVisible(reading.subject == "marrow")
        ui.kind.currentIndex = _KINDS.index(self.viewer.display.uncertainty)

    def _cells(self, place: int) -> list[str]:
        region = self._regions[place]
        probability = region.values(self.viewer.reading.probability).mean()
        height_mm = region.grid.to_patient(region.positions.mean(axis=1))[2]
        figures = [f"{region.volume_ml:.1f}", f"{probability:.2f}", f"{height_mm:z.0f}"]
        return [str(place + 1), *figures, self._verdicts[place]]

    def _chosen(self) -> int:
        place = self.viewer.place_of_point(self._regions)
        if place is None:
            raise InputError("No uncertain region is chosen.", "Click one in the table, or press N.")
        return place

    def _decide(self, *, keep: bool) -> None:
        place = self._chosen()
        self.session.edit(lambda reading: reading.decide(self._regions[place], keep=keep))
        later = [*range(place + 1, len(self._regions)), *range(place)]
        waiting = next((each for each in later if not self._verdicts[each]), None)
        if waiting is not None and self.session.message is None:
            self.viewer.look_at(self._regions[waiting])

    def _edit(self) -> None:
        self._chosen()
        self._use_brush()
