"""The t-map's clusters at any p, for the reader to accept."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wbdwi.core.errors import InputError
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.regions import RegionTable
from wbdwi_slicer.panels.texts import counted, whole
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.core.voxels import Voxels

_LISTED = 100


class DeviationPanel(CasePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Deviation", session)
        ui = self.ui
        self._table = RegionTable(self, ui.clusters, next_key="M", previous_key="Shift+M")
        self._listed: list[Voxels] = []
        self._listed_for: tuple[object, object] = (None, None)  # the clusters and the draft
        self.on(ui.exponent, "valueChanged(double)", lambda value: self.viewer.show(p_exponent=value, atlas_opacity=0))
        self.on(ui.blend, "valueChanged(double)", lambda value: self.viewer.show(atlas_opacity=value))
        self.on(ui.acceptCluster, "clicked()", self._accept)
        self.on_keys(["K"], self._accept)
        self.on(ui.acceptAll, "clicked()", lambda: session.edit(lambda reading: reading.accept(self.viewer.clusters)))
        self.on(ui.noDisease, "clicked()", lambda: session.edit(lambda reading: reading.dismiss(self.viewer.clusters)))

    def applies(self) -> bool:
        return self.viewer.mip.has_t_map

    def exit(self) -> None:
        super().exit()
        if self.session.viewer:
            self.viewer.show(atlas_opacity=0, layers=self.viewer.display.layers - {"clusters"})

    def show_case(self) -> None:
        from wbdwi.analysis.morphology import parts

        ui, viewer, reading = self.ui, self.viewer, self.viewer.reading
        self.widget.enabled = not self.session.task
        ui.exponent.value, ui.blend.value = viewer.display.p_exponent, viewer.display.atlas_opacity
        if self._listed_for[0] is not viewer.clusters or self._listed_for[1] is not reading.draft:
            self._listed_for, self._listed = (viewer.clusters, reading.draft), parts(viewer.clusters)
        record, count = reading.provenance["analysis"]["t_map"], len(self._listed)
        p, kind = 10**-viewer.display.p_exponent, "simulated" if record["simulated"] else "volunteers"
        ui.summary.text = (
            f"{counted(count, 'cluster')}, {viewer.clusters.volume_ml:.1f} ml, at p < {p:.1g}\n"
            f"{record['volunteers']} {kind}: {record['stratum'].replace('_', ', ')}"
        )
        ui.noDisease.setVisible(not reading.is_measured("lesions"))
        self._table.show(self._listed, lambda: list(map(self._cells, range(min(count, _LISTED)))))

    def _cells(self, place: int) -> list[str]:
        from wbdwi.analysis.statistics import median_of

        reading, cluster = self.viewer.reading, self._listed[place]
        adc = median_of(reading.maps["adc"], cluster)
        in_tdv = 1 - len(cluster - reading.draft.masks["lesions"]) / len(cluster)
        return [str(place + 1), f"{cluster.volume_ml:.1f}", whole(adc), f"{in_tdv:.0%}"]

    def _accept(self) -> None:
        if (place := self.viewer.place_of_point(self._listed)) is None:
            raise InputError("There is no cluster under the crosshair.", "Click on one, in a view or in the table.")
        self.session.edit(lambda reading: reading.accept(self._listed[place]))
