"""Slicer's own Segment Editor, on the open case's masks or an atlas's VOIs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import slicer

_EFFECTS = ["Paint", "Erase", "Scissors", "Draw", "Level tracing", "Islands"]


class Editable(Protocol):
    masks: Any  # the segmentation node
    dwi: Any  # the volume that it is drawn on


class Editor:
    """It is made on first use, since its effects take a while to load."""

    def __init__(self, section: Any, on_effect: Callable[[], None]) -> None:
        self._section, self._on_effect = section, on_effect
        self._widget: Any = None
        self._parameters: Any = None
        self._nodes: Editable | None = None

    def attach(self, nodes: Editable | None) -> None:
        if nodes is self._nodes:
            return
        if self._nodes:
            self.put_down()
            self._widget.removeViewObservations()
            self._widget.setSourceVolumeNode(None)  # or its list would turn to another volume when this one goes
            self._widget.setSegmentationNode(None)  # or the widget would go on observing it, without parameters
            self._widget.setMRMLSegmentEditorNode(None)
            slicer.mrmlScene.RemoveNode(self._parameters)
        self._nodes = nodes
        if nodes:
            self._widget = self._widget or self._make_widget()
            self._parameters = parameters = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
            parameters.SetSaveWithScene(False)
            parameters.SetOverwriteMode(parameters.OverwriteNone)  # painting a lesion must not take bone away
            # An observer that held its own node would be collected while VTK can still call it.
            parameters.AddObserver("ModifiedEvent", lambda node, _: node.GetActiveEffectName() and self._on_effect())
            self._widget.setMRMLSegmentEditorNode(parameters)
            self._widget.setSegmentationNode(nodes.masks)
            self._widget.setSourceVolumeNode(nodes.dwi)
            names = nodes.masks.GetSegmentation().GetSegmentIDs()
            self.choose("lesions" if "lesions" in names else next(iter(names), ""))

    def choose(self, segment: str) -> None:
        if self._nodes:
            self._widget.setCurrentSegmentID(segment)

    def use(self, effect: str) -> None:
        if self._nodes:
            self._widget.setActiveEffectByName(effect)

    def put_down(self) -> None:
        self.use("")

    def _make_widget(self) -> Any:
        widget = slicer.qMRMLSegmentEditorWidget()
        widget.undoEnabled = False  # one history, the case's, holds strokes and all other corrections
        widget.autoShowSourceVolumeNode = False  # it would replace the ADC view's image
        widget.segmentationNodeSelectorVisible = widget.sourceVolumeNodeSelectorVisible = False
        widget.addRemoveSegmentButtonsVisible = widget.switchToSegmentationsButtonVisible = False
        widget.show3DButtonVisible = widget.specifyGeometryButtonVisible = False
        widget.setEffectNameOrder(_EFFECTS)
        widget.unorderedEffectsVisible = False
        widget.setMRMLScene(slicer.mrmlScene)
        self._section.layout().addWidget(widget)
        return widget
