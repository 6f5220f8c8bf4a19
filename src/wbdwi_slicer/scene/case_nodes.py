"""The nodes that show one case."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import slicer

from wbdwi.core.colours import COLOURS, rgb
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.segmentations import terminology
from wbdwi.workflows.reading import Reading
from wbdwi_slicer.scene import stored
from wbdwi_slicer.scene.convert import mask_of, show_array, show_mask
from wbdwi_slicer.scene.nodes import add_node, observe_segments, remove_node

_ADC_WINDOW_UM2_S = (0, 2500)
_FILL_OPACITY = {"skeleton": 0.0, "lesions": 0.12, "marrow": 0.0}
_CLEAR_BELOW = 100


class CaseNodes:
    def __init__(self, reading: Reading, on_drawn: Callable[[], None]) -> None:
        """`on_drawn` is called when something else changes the segmentation, perhaps several times a stroke."""
        self._reading = reading
        self._shown: dict[str, Voxels] = {}
        self._is_showing = False
        self.is_drawn_on = False
        second, window = "ADC", _ADC_WINDOW_UM2_S
        if reading.subject == "marrow":
            second = "fat fraction" if "marrow_fat_fraction" in reading.maps else "marrow probability"
            window = (0, 1)
        self.dwi = self._add("vtkMRMLScalarVolumeNode", "WBDWI image")
        self.adc = self._add("vtkMRMLScalarVolumeNode", f"WBDWI {second}")
        self.doubt = self._add("vtkMRMLScalarVolumeNode", "WBDWI overlay")
        self.mip = self._add("vtkMRMLVectorVolumeNode", "WBDWI MIP")
        for node in (self.mip, self.mip.GetDisplayNode(), self.doubt, self.doubt.GetDisplayNode()):
            node.SetSaveWithScene(False)
            node.SetHideFromEditors(True)
        self.mip.GetDisplayNode().SetWindowLevelMinMax(0, 255)
        self.adc.GetDisplayNode().SetWindowLevelMinMax(*window)
        show_array(self.adc, reading.second_image.array.copy(), reading.grid)  # other modules may write to a node
        self.masks = self._add("vtkMRMLSegmentationNode", "WBDWI masks")
        self.masks.SetReferenceImageGeometryParameterFromVolumeNode(self.adc)
        self.owned = [self.dwi, self.adc, self.mip, self.doubt, self.masks]

        def drawn(*_: object) -> None:
            if not self._is_showing:
                self.is_drawn_on = True
                on_drawn()

        def moved(*_: object) -> None:
            """Hardening a transform moves the segments. That is no correction, so they are shown again."""
            self._shown.clear()
            drawn()

        self._tags = [
            *observe_segments(self.masks, drawn),
            self.masks.AddObserver(self.masks.TransformModifiedEvent, moved),
        ]

    def show_dwi(self, image: Volume, name: str) -> None:
        """Slicer writes a volume's name in the corner of each view, so the name follows what it holds."""
        self.dwi.SetName(f"WBDWI {name}")
        is_the_cases = image is self._reading.image
        show_array(self.dwi, image.array.copy() if is_the_cases else image.array, image.grid)

    def show_overlay(self, levels: Volume, name: str, colour: str, *, is_image: bool = False) -> None:
        """`levels` run from 0 to 255. Unless they are an image, the lowest are left clear."""
        self.doubt.SetName(f"WBDWI {name}")
        show_array(self.doubt, levels.array, levels.grid)
        display = self.doubt.GetDisplayNode()
        display.SetAndObserveColorNodeID(f"vtkMRMLColorTableNode{colour}")
        display.SetWindowLevelMinMax(0 if is_image else -255, 255)
        display.SetThreshold(1 if is_image else _CLEAR_BELOW, 255)
        display.ApplyThresholdOn()

    def show_mip(self, picture: np.ndarray, plane: Grid) -> None:
        with slicer.util.NodeModify(self.mip):
            show_array(self.mip, picture[None], plane)

    def show_masks(self, masks: Mapping[str, Voxels]) -> None:
        """A segment that already holds its mask is left alone: writing to it ends an editor's Undo and Redo."""
        self._is_showing = True
        for name, mask in masks.items():
            shown, self._shown[name] = self._shown.get(name), mask
            if shown is None or (mask is not shown and mask != shown):
                show_mask(self.masks.GetSegmentation().GetSegment(name) or self._add_segment(name), mask)
        self._is_showing = False

    def drawn_masks(self) -> dict[str, Voxels]:
        """Those that are no longer as they were shown. A deleted segment is no edit: it is shown again."""
        drawn, self.is_drawn_on = {}, False
        for name, shown in list(self._shown.items()):
            segment = self.masks.GetSegmentation().GetSegment(name)
            if segment is None:
                del self._shown[name]
            elif (mask := mask_of(segment, shown.grid)) != shown:
                drawn[name] = self._shown[name] = mask
        return drawn

    def as_in_the_case(self) -> list[Any]:
        """The nodes, without a segmentation that holds something of the reader's own."""
        return [node for node in self.owned if node is not self.masks or not self._holds_more(node)]

    def replace_stored(self) -> str | None:
        """Remove the nodes that a saved scene brought for this exam. Masks that differ stay; returns their name."""
        kept = None
        for node in stored.nodes_of_exam(self._reading.provenance["fingerprint"], besides=self.owned):
            if node.IsA("vtkMRMLSegmentationNode") and self._holds_more(node):
                kept = self._hand_over(node, "WBDWI masks as saved in the scene")
            else:
                remove_node(node)
        return kept

    def remove(self) -> None:
        for tag in self._tags:
            self.masks.RemoveObserver(tag)
        for node in self.owned:
            if node is self.masks and self._holds_more(node):
                self._hand_over(node, "WBDWI masks, not in the case")
            else:
                remove_node(node)

    def _holds_more(self, node: Any) -> bool:
        """Whether a segmentation has something that the case has not."""
        segmentation, masks = node.GetSegmentation(), self._reading.draft.masks
        return any(
            name not in masks or mask_of(segmentation.GetSegment(name), self._reading.grid) != masks[name]
            for name in segmentation.GetSegmentIDs()
        )

    def _hand_over(self, node: Any, name: str) -> str:
        stored.unmark(node)
        node.SetName(name)
        node.SetDisplayVisibility(False)
        return name

    def _add_segment(self, name: str) -> Any:
        segment = slicer.vtkSegment()
        segment.SetName(name.capitalize())
        segment.SetColor(rgb(COLOURS[name]))
        segment.SetTag("TerminologyEntry", terminology(name))
        show_mask(segment, Voxels.none(self._reading.grid))
        self.masks.GetSegmentation().AddSegment(segment, name)
        self.masks.GetDisplayNode().SetSegmentOpacity2DFill(name, _FILL_OPACITY[name])
        return segment

    def _add(self, kind: str, name: str) -> Any:
        node = add_node(kind, name)
        stored.mark(node, self._reading.case.folder, self._reading.provenance["fingerprint"], self._reading.subject)
        return node
