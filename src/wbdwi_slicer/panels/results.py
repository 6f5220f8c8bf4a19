"""Whose case it is, its numbers and warnings, the ADC histogram and the lesion table."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from wbdwi.core.places import place_title
from wbdwi.core.regions import region_title
from wbdwi_slicer.models import is_of_another_model
from wbdwi_slicer.panels.histogram import draw_histogram
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.panels.regions import RegionTable
from wbdwi_slicer.panels.texts import counted, title_of, whole
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.analysis.inventory import Inventory
    from wbdwi.analysis.statistics import LesionRow
    from wbdwi.workflows.marrow_reading import MarrowReading
    from wbdwi_slicer.viewer.viewer import Figures

_OTHER_MODEL = "These masks are from another model than the one under Settings. To use that, run the exam again."


class ResultsPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session, *, with_lesions: bool = True) -> None:
        super().__init__("Results", session)
        self._table = RegionTable(self, self.ui.lesions, next_key="N", previous_key="P") if with_lesions else None
        self._drawn: Figures | None = None

    def show_case(self) -> None:
        ui, reading, figures = self.ui, self.viewer.reading, self.viewer.figures
        inventory = reading.draft.inventory
        is_simulated = reading.provenance["exam"]["simulated"]
        ui.patient.text = "Simulated exam" if is_simulated else title_of(asdict(reading.identity)) or "Unnamed exam"
        warnings = [notice.message for notice in reading.notices] + [_OTHER_MODEL] * is_of_another_model(reading)
        ui.warnings.text = "\n".join(warnings)
        ui.warnings.setVisible(bool(warnings))
        ui.numbers.setVisible(reading.is_analysed)
        ui.details.setVisible(bool(self._table and figures and inventory.lesions))
        ui.pattern.text = _pattern_text(inventory) if figures else ""
        ui.pattern.setVisible(bool(ui.pattern.text))
        if self.viewer.is_marrow:
            ui.tdv.text, ui.adc.text, ui.more.text = _marrow_texts(cast("MarrowReading", reading).figures)
            return
        masks = reading.draft.masks
        skeleton = f"Skeleton {masks['skeleton'].volume_ml:.0f} ml" if reading.is_measured("skeleton") else ""
        state = "corrected" if reading.draft.corrections else "automatic"
        if figures is None:
            ui.tdv.text, ui.adc.text, ui.more.text = "No TDV", "", skeleton
            return
        count = counted(len(figures.rows), "focal lesion" if inventory.disease.diffuse else "lesion")
        ui.tdv.text = f"TDV {masks['lesions'].volume_ml:.1f} ml"
        ui.adc.text = f"Median ADC {whole(figures.adc['adc_median_um2_s'])} µm²/s" if inventory.lesions else ""
        ui.more.text = " · ".join(filter(None, [count, skeleton, f"{state} masks"]))
        if self._table:
            self._table.show(inventory.pieces, lambda: [*map(_lesion_cells, figures.rows), *_diffuse_cells(inventory)])
            if figures is not self._drawn:
                self._drawn = figures
                draw_histogram(ui.histogram, figures.adc)


def _marrow_texts(figures: dict[str, Any]) -> tuple[str, str, str]:
    if figures["mask"] is None:
        return "No marrow figures", "", ""
    fraction, more = figures["fat_fraction_median"], []
    if interval := figures["volume_interval_ml"]:
        more.append("Dropout passes: {:.0f} to {:.0f} ml".format(*interval))
    if interval := figures["fat_fraction_interval"]:
        more.append(f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f} %")
    more.append("corrected mask" if figures["mask"] == "edited" else "automatic mask")
    fat = "" if fraction is None else f"Fat fraction {100 * fraction:.1f} %"
    return f"Marrow {figures['volume_ml']:.1f} ml", fat, " · ".join(more)


def _pattern_text(inventory: Inventory) -> str:
    if inventory.pattern is None:
        return ""
    texts = [f"Pattern: {inventory.pattern}"]
    if diffuse := inventory.disease.diffuse:
        texts.append(f"{diffuse.volume_ml:.1f} ml diffuse")
    for name, findings in inventory.soft_tissue.items():
        if findings:
            texts.append(f"{name.capitalize()} {sum(each.volume_ml for each in findings):.1f} ml, not in TDV")
    return " · ".join(texts)


def _lesion_cells(row: LesionRow) -> list[str]:
    axes = f"{whole(row.long_axis_mm)} × {whole(row.short_axis_mm)}"
    place = place_title(asdict(row)) or f"S {whole(row.s_mm)} mm"
    return [str(row.number), f"{row.volume_ml:.1f}", whole(row.adc_median_um2_s), axes, place]


def _diffuse_cells(inventory: Inventory) -> list[list[str]]:
    from wbdwi.analysis.statistics import median_of

    adc = inventory.landmarks.maps["adc"]
    return [
        ["Diffuse", f"{part.volume_ml:.1f}", whole(median_of(adc, part)), "", region_title(region).capitalize()]
        for region, part in inventory.diffuse_by_region.items()
    ]
