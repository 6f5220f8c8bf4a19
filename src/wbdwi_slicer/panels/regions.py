"""A table of regions, tied to the crosshair."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import qt

if TYPE_CHECKING:
    from wbdwi.core.voxels import Voxels
    from wbdwi_slicer.panels.panel import CasePanel


class RegionTable:
    def __init__(self, panel: CasePanel, table: Any, *, next_key: str, previous_key: str) -> None:
        self._panel, self._table = panel, table
        self._regions: Sequence[Voxels] = ()
        self._cells: list[list[str]] = []
        self._row = -1  # the last that was looked at
        self._case: Callable[[], object] = lambda: None  # the viewer that `_row` is of
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(table.columnCount - 1, qt.QHeaderView.Stretch)
        panel.on(table, "cellClicked(int,int)", lambda row, _: self._go_to(row))
        panel.on(table, "currentCellChanged(int,int,int,int)", lambda row, *_: self._go_to(row))
        panel.on_keys([next_key], lambda: self._step(1))
        panel.on_keys([previous_key], lambda: self._step(-1))

    def show(self, regions: Sequence[Voxels], cells: Callable[[], list[list[str]]]) -> None:
        if self._case() is not self._panel.viewer:
            self._case, self._row = weakref.ref(self._panel.viewer), -1
        if regions is not self._regions:
            self._regions = regions
            self._fill(cells())
        place = self._panel.viewer.place_of_point(regions)
        if place is None or place >= len(self._cells):
            self._table.setCurrentCell(-1, -1)
        else:
            self._row = place
            self._table.setCurrentCell(place, 0)

    def _fill(self, cells: list[list[str]]) -> None:
        self._table.rowCount = len(cells)
        for row, texts in enumerate(cells):
            for column, text in enumerate(texts):
                if row >= len(self._cells):
                    item = qt.QTableWidgetItem(text)
                    item.setTextAlignment(qt.Qt.AlignCenter)
                    self._table.setItem(row, column, item)
                elif text != self._cells[row][column]:
                    self._table.item(row, column).setText(text)
        self._cells = cells

    def _step(self, by: int) -> None:
        """After a removal, the next region has moved up into the row that was being looked at."""
        has_left = self._panel.viewer.place_of_point(self._regions) is None and self._row >= 0
        row = 0 if self._row < 0 and by < 0 else self._row  # back from the start is the last
        if self._regions:
            self._go_to((row + by - (has_left and by > 0)) % len(self._regions))

    def _go_to(self, row: int) -> None:
        if row >= 0:
            self._panel.viewer.look_at(self._regions[row])
