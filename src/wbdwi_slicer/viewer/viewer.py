"""An open case: how it is shown, where the reader is looking, and what a click does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer

from wbdwi.analysis.picking import centre_voxel, nearest_part
from wbdwi.analysis.projection import grey_levels, white_level
from wbdwi.analysis.statistics import ADC_BANDS_UM2_S, LesionRow, adc_statistics
from wbdwi.core.colours import BAND_COLOURS, COLOURS
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.workflows.reading import Draft, Reading
from wbdwi_slicer import application
from wbdwi_slicer.scene.case_nodes import CaseNodes
from wbdwi_slicer.session import Session, timer
from wbdwi_slicer.viewer.mip import AUDIT_COLOUR, Mip
from wbdwi_slicer.viewer.mouse import Mouse
from wbdwi_slicer.viewer.other_editors import OtherEditors
from wbdwi_slicer.viewer.views import Views

_SLICE_WHITE = 0.8  # of the MIP's white: a slice is darker than the brightest of many
_TOOL_LINES = {"add": "Click adds a lesion", "remove": "Click removes a lesion", "cut": "Draw around what to cut away"}
_TOOL_COLOUR, _IMAGE_COLOUR = "#b34700", "#3a3f47"


@dataclass(frozen=True)
class Display:
    image: str = "acquired"  # or computed, or vcdwi
    computed_b: float = 1400
    brightness: float = 1
    degrees: float = 0
    layers: frozenset[str] = frozenset({"skeleton", "lesions"})  # also marrow, bands, uncertainty and clusters
    uncertainty: str = "uncertainty"  # the total; or aleatoric, or epistemic
    p_exponent: float = 3  # of the clusters
    atlas_opacity: float = 0


@dataclass(frozen=True, eq=False)
class Figures:
    """Of the lesions, from the functions that write `results.json`."""

    draft: Draft
    rows: list[LesionRow]
    adc: dict[str, Any]


class Viewer:
    def __init__(self, reading: Reading, mip: Mip, session: Session) -> None:
        self.reading, self.mip, self._session = reading, mip, session
        self.display = Display(layers=frozenset({"marrow"})) if self.is_marrow else Display()
        self.tool = "look"  # or add, remove, cut
        self.cut_from = "lesions"
        self.point: int | None = None  # the voxel under the crosshair
        self._figures: Figures | None = None
        self._taking = timer(0, session.take_drawing, once=True)  # a stroke changes the segmentation several times
        self.nodes = CaseNodes(reading, on_drawn=self._taking.start)
        self._editors = OtherEditors(self.nodes)
        self.views = self._make_views() if application.has_views() else None
        self._overlay: object = None  # what the uncertainty node holds
        self._mouse = Mouse(self, self.views) if self.views else None
        self._removal_tag = slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, self._check_nodes)
        self._closing = timer(0, session.finish, once=True)
        self.nodes.show_dwi(mip.image, self._image_name())
        self._show_window()
        self.show_masks()
        if self.views:
            self.views.fit()
        if self.lesions:
            self.look_at(self.lesions[0])

    @property
    def is_marrow(self) -> bool:
        return self.reading.subject == "marrow"

    @property
    def lesions(self) -> list[Voxels]:
        return self.reading.draft.lesions

    @property
    def clusters(self) -> Voxels:
        return self.mip.clusters(10**-self.display.p_exponent)

    @property
    def figures(self) -> Figures | None:
        """None where the case has no TDV."""
        if not self.reading.is_measured("lesions"):
            return None
        draft, adc = self.reading.draft, self.reading.maps["adc"]
        if self._figures is None or self._figures.draft is not draft:
            rows = self.reading.rows_of(draft.lesions)
            self._figures = Figures(draft, rows, adc_statistics(adc, draft.masks["lesions"]))
        return self._figures

    def place_of_point(self, regions: Sequence[Voxels]) -> int | None:
        """Which of the regions the crosshair is in."""
        return None if self.point is None else nearest_part(regions, self.point, within_mm=0)

    def show(self, **changes: Any) -> None:
        """Change fields of `display`."""
        before = self.display
        self.display = now = replace(before, **changes)
        if now == before:
            return
        is_new_image = (now.image, now.computed_b) != (before.image, before.computed_b)
        if is_new_image:
            self.mip.choose_image(now.image, now.computed_b)
            self.nodes.show_dwi(self.mip.image, self._image_name())
        if is_new_image or now.brightness != before.brightness:
            self._show_window()
        if now.layers != before.layers:
            self.unfade()
        self.show_masks()
        self._session.changed()

    def unfade(self) -> bool:
        """Slicer's own G key fades the outlines away. Brings them back, and returns whether they were faded."""
        display = self.nodes.masks.GetDisplayNode()
        was_faded = display.GetOpacity() < 1
        display.SetOpacity(1)
        return bool(was_faded)

    def turn(self, degrees: float) -> None:
        self.show(degrees=(self.display.degrees + degrees + 180) % 360 - 180)

    def use_tool(self, tool: str) -> None:
        self.tool = tool
        self.show_masks()
        self._session.changed()

    def show_masks(self) -> None:
        display, masks = self.display, self.reading.draft.masks
        self.nodes.show_masks(masks)
        layers = display.layers | ({"lesions"} if "bands" in display.layers else set())
        for name in masks:
            self.nodes.masks.GetDisplayNode().SetSegmentVisibility(name, name in layers)
        plane = self.mip.plane(display.degrees)
        clusters = self.clusters if "clusters" in layers else None
        self.nodes.show_mip(self.mip.picture(display.degrees, display.layers, display.brightness, clusters), plane)
        if self.views:
            self.views.face_mip(plane, self._legend())
            self.views.overlay(self._overlay_node(clusters), display.atlas_opacity)

    def show_disputed(self, regions: Sequence[Voxels]) -> None:
        """What a label audit found. On the slices it takes the place of the uncertainty."""
        if regions or self.mip.disputed:
            indices = np.sort(np.concatenate([np.empty(0, np.intp), *(each.indices for each in regions)]))
            self.mip.disputed = Voxels(indices, self.reading.grid)
            self.show_masks()

    def look_at(self, target: Voxels | int) -> None:
        self.point = target if isinstance(target, int) else centre_voxel(target)
        if self.views:
            self.views.point_at(self.reading.grid.to_patient(np.unravel_index(self.point, self.reading.grid.shape)))
        self._session.changed()

    def click_mip(self, position_mm: np.ndarray) -> None:
        in_lesion = self.mip.lesion_voxel(position_mm, self.display.degrees) if self.tool != "add" else None
        if self.tool == "remove":
            self.remove_lesion_at(in_lesion)
        else:
            self._click(self.mip.brightest_voxel(position_mm, self.display.degrees) if in_lesion is None else in_lesion)

    def click_slice(self, position_mm: np.ndarray) -> None:
        grid = self.reading.grid
        index = np.rint(grid.to_index(position_mm)).astype(int)
        if ((index >= 0) & (index < grid.shape)).all():
            self._click(int(np.ravel_multi_index(tuple(index), grid.shape)))

    def remove_lesion_at(self, voxel: int | None) -> None:
        def remove(reading: Reading) -> None:
            pieces = reading.draft.inventory.pieces
            place = None if voxel is None else nearest_part(pieces, voxel)
            if place is None:
                raise InputError("There is no lesion there.", "Click on one, in a view or in the table.")
            reading.remove_lesion(pieces[place])

        self._session.edit(remove)

    def cut(self, outline_mm: Sequence[np.ndarray]) -> None:
        name = "marrow" if self.is_marrow else self.cut_from
        self._session.edit(lambda reading: reading.cut(name, self.mip.behind(outline_mm, self.display.degrees)))

    def change(self, change: Callable[[Reading], object]) -> None:
        """A correction that does not come from an editor."""
        before = self.reading.draft
        change(self.reading)
        if self.reading.draft is not before:
            self._editors.forget_history()

    def take_drawing(self) -> None:
        """What an editor has changed in the segments becomes a correction."""
        if self.nodes.is_drawn_on:
            self.reading.redraw(self.nodes.drawn_masks())
            self.show_masks()

    def render_now(self) -> None:
        if self.views:
            self.views.render_now()

    def close(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._removal_tag)
        self._taking.stop()
        self._closing.stop()
        self._editors.close()
        if self.views and self._mouse:
            self._mouse.close()
            self.views.close()
            self._mouse = None
        self.nodes.remove()

    def _make_views(self) -> Views:
        if not self.is_marrow:
            return Views(self.nodes, self.reading.grid, ("DWI", "ADC"))
        labels = ("Dixon", "Fat" if "marrow_fat_fraction" in self.reading.maps else "Prob")
        sagittal = self.reading.provenance["marrow"]["plane"] == "sagittal"
        return Views(self.nodes, self.reading.grid, labels, sagittal=sagittal)

    def _overlay_node(self, clusters: Voxels | None) -> Any | None:
        """The slices have room for one overlay. It is filled only once it is to be shown."""
        display, reading = self.display, self.reading
        doubt = display.uncertainty if "uncertainty" in display.layers and reading.is_analysed else None
        wanted = "atlas" if display.atlas_opacity else self.mip.disputed or doubt or clusters
        if wanted and wanted is not self._overlay:
            self._overlay = wanted
            if isinstance(wanted, Voxels):
                name = "t-map clusters" if wanted is clusters else "label audit"
                self.nodes.show_overlay(_filling_the_scale(wanted.mask()), name, "Magenta")
            elif wanted == "atlas":
                mean = reading.case.read_map("atlas_mean")
                levels = grey_levels(mean.array, _SLICE_WHITE * white_level(mean.array))
                self.nodes.show_overlay(mean.with_array(levels), "mean of the normal atlas", "Green", is_image=True)
            else:  # the epistemic part is small, and the paper's maps are not in bits
                name = wanted if wanted == "uncertainty" else f"{wanted} uncertainty"
                self.nodes.show_overlay(_filling_the_scale(reading.uncertainty(wanted)), name, "Yellow")
        return self.nodes.doubt if wanted else None

    def _click(self, voxel: int | None) -> None:
        if voxel is None:
            return
        if self.tool == "add":
            self._session.edit(lambda reading: self.look_at(reading.add_lesion(voxel)))
        elif self.tool == "remove":
            self.remove_lesion_at(voxel)
        else:
            self.look_at(voxel)

    def _check_nodes(self, *_: object) -> None:
        """Deleting one of the case's nodes closes the case."""
        if not all(slicer.mrmlScene.IsNodePresent(node) for node in self.nodes.owned):
            self._closing.start()

    def _image_name(self) -> str:
        names = {"acquired": "high b", "computed": f"computed b{self.display.computed_b:g}", "vcdwi": "vcDWI"}
        return "Dixon" if self.is_marrow else names[self.display.image]

    def _show_window(self) -> None:
        white = self.mip.white * (1 if self.is_marrow else _SLICE_WHITE)
        self.nodes.dwi.GetDisplayNode().SetWindowLevelMinMax(0, white / self.display.brightness)

    def _legend(self) -> list[tuple[str, str]]:
        display, masks = self.display, self.reading.draft.masks
        lines = [(_TOOL_LINES[self.tool], _TOOL_COLOUR)] if self.tool in _TOOL_LINES else []
        if "bands" in display.layers and "lesions" in masks:
            for name, (low, high) in ADC_BANDS_UM2_S.items():
                limits = f"up to {high}" if low is None else f"over {low}" if high is None else f"{low} to {high}"
                lines.append((f"ADC {limits}", BAND_COLOURS[name]))
        elif "lesions" in display.layers and "lesions" in masks:
            lines.append(("Lesions", COLOURS["lesions"]))
        if "clusters" in display.layers and self.mip.has_t_map:
            lines.append((f"t-map, p < {10**-display.p_exponent:.1g}", COLOURS["clusters"]))
        if self.mip.disputed:
            lines.append(("Labels contradict the model", AUDIT_COLOUR))
        if (subject := self.reading.subject) in display.layers and subject in masks:
            lines.append((subject.capitalize(), COLOURS[subject]))
        if "uncertainty" in display.layers and self.reading.is_analysed:
            lines.append((f"{subject.capitalize()} uncertain", COLOURS["uncertainty"]))
        if self.is_marrow:
            return [*lines, (f"Dixon {self.reading.provenance['marrow']['image']}, inverted MIP", _IMAGE_COLOUR)]
        acquired = f"b{max(self.reading.provenance['exam']['b_values']):g}"
        images = {"acquired": acquired, "computed": f"Computed b{display.computed_b:g}", "vcdwi": "vcDWI"}
        return [*lines, (f"{images[display.image]}, inverted MIP", _IMAGE_COLOUR)]


def _filling_the_scale(values: Volume) -> Volume:
    return values.with_array(grey_levels(values.array, max(float(values.array.max()), 1e-30)))
