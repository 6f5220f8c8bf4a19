"""The Segment Editor's widget, with a round brush and eraser. Slicer's own editor logic changes the segments."""

from functools import partial

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from host.binding import QtCore, QtGui, QtWidgets, plain_property
from host.log import note
from host.pythonqt import unwrap

BRUSH_MM = 8.0
_QShortcut = getattr(QtGui, "QShortcut", None) or QtWidgets.QShortcut
_MODES = {"Paint": "ModificationModeAdd", "Erase": "ModificationModeRemove"}


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    addRemoveSegmentButtonsVisible = plain_property(bool, "add_remove", True)
    autoShowSourceVolumeNode = plain_property(bool, "auto_show", True)
    segmentationNodeSelectorVisible = plain_property(bool, "segmentation_selector", True)
    show3DButtonVisible = plain_property(bool, "show_3d", True)
    sourceVolumeNodeSelectorVisible = plain_property(bool, "source_selector", True)
    specifyGeometryButtonVisible = plain_property(bool, "geometry", True)
    switchToSegmentationsButtonVisible = plain_property(bool, "switch", True)
    undoEnabled = QtCore.Property(bool, lambda _: True, lambda self, is_on: is_on and self._logic.ClearUndoState())
    unorderedEffectsVisible = plain_property(bool, "unordered", True)

    def __init__(self):
        super().__init__()
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
        self._observations, self._stroke, self._buttons, self._shortcuts = [], [], {}, []
        self._parameters_tag = self._source = self._listed = None
        self._segments = QtWidgets.QComboBox()
        self._segments.activated.connect(lambda _: self.setCurrentSegmentID(self._segments.currentData()))
        QtWidgets.QHBoxLayout(self).addWidget(self._segments)

    def setEffectNameOrder(self, names):
        for name in (name for name in names if name in _MODES):
            self._buttons[name] = button = QtWidgets.QPushButton(name)
            button.setObjectName(name)
            button.setCheckable(True)
            button.toggled.connect(partial(self._toggle, name))
            self.layout().addWidget(button)

    def setMRMLScene(self, scene):
        self._logic.SetMRMLScene(scene)
        scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self._replace_removed_source())

    def setMRMLSegmentEditorNode(self, node):
        if node is None and self._logic.GetSegmentationNode():
            note("Slicer's editor still observes its segmentation, and logs an error when that changes.")
        if before := self._logic.GetSegmentEditorNode():
            before.RemoveObserver(self._parameters_tag)
        self._logic.SetSegmentEditorNode(node)
        self._parameters_tag = node and node.AddObserver("ModifiedEvent", lambda *_: self._show_source())

    def segmentationNode(self):
        return self._logic.GetSegmentationNode()

    def setSegmentationNode(self, node):
        """It turns to the first segment, and to the volume that gave the segmentation its geometry."""
        self._logic.SetSegmentationNode(node)
        self._segments.clear()
        for name in self._logic.GetSegmentIDs() if node else ():
            self._segments.addItem(node.GetSegmentation().GetSegment(name).GetName(), name)
        if node:
            self.setSourceVolumeNode(node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()))
            self.setCurrentSegmentID(self._segments.itemData(0) or "")

    def installKeyboardShortcuts(self):
        for key, action in (("Z", self._logic.Undo), ("Y", self._logic.Redo)):
            shortcut = _QShortcut(QtGui.QKeySequence(key), unwrap(slicer.util.mainWindow()))
            shortcut.activated.connect(lambda action=action: action())
            self._shortcuts.append(shortcut)

    def uninstallKeyboardShortcuts(self):
        while self._shortcuts:
            self._shortcuts.pop().setEnabled(False)

    def setSourceVolumeNode(self, node):
        self._listed = node
        self._logic.SetSourceVolumeNode(node)

    def setCurrentSegmentID(self, name):
        self._logic.SetCurrentSegmentID(name)
        self._segments.setCurrentIndex(self._segments.findData(name))

    def setActiveEffectByName(self, name):
        self._logic.GetSegmentEditorNode().SetActiveEffectName(name)
        for each, button in self._buttons.items():
            button.blockSignals(True)
            button.setChecked(each == name)
            button.blockSignals(False)
        self.removeViewObservations()
        for logic in self._slice_logics() if name in _MODES else ():
            node = logic.GetSliceNode()
            interactor = unwrap(slicer.app.layoutManager()).sliceWidget(node.GetLayoutName()).sliceView().interactor()
            for event in ("LeftButtonPressEvent", "MouseMoveEvent", "LeftButtonReleaseEvent"):
                tag = interactor.AddObserver(event, partial(self._brush, node), 1.0)
                self._observations.append((interactor, event, tag))

    def removeViewObservations(self):
        for interactor, _, tag in self._observations:
            interactor.RemoveObserver(tag)
        self._observations = []

    def _replace_removed_source(self):
        """The list of source volumes keeps its choice without a segmentation, and takes a neighbour when that goes."""
        if self._listed and not slicer.mrmlScene.IsNodePresent(self._listed):
            self._listed = None
            is_heard = not (self.segmentationNode() or slicer.mrmlScene.IsBatchProcessing())
            if is_heard and slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
                note("SetSourceVolumeNode: need to set segment editor and segmentation nodes first")

    def _show_source(self):
        """Slicer puts a new source volume into every view that shows the segmentation."""
        before, self._source = self._source, self._logic.GetSourceVolumeNode()
        if self._source not in (None, before) and self.autoShowSourceVolumeNode:
            for logic in self._slice_logics():
                logic.GetSliceCompositeNode().SetBackgroundVolumeID(self._source.GetID())
                logic.GetSliceCompositeNode().SetForegroundVolumeID(None)

    def _slice_logics(self):
        logics = slicer.app.applicationLogic().GetSliceLogics()
        return [each for each in logics if self._logic.IsSegmentationDisplayableInView(each.GetSliceNode())]

    def _toggle(self, name, is_on):
        self.setActiveEffectByName(name if is_on else "")

    def _brush(self, node, interactor, event):
        if self._stroke or event == "LeftButtonPressEvent":
            self._stroke.append(node.GetXYToRAS().MultiplyPoint((*interactor.GetEventPosition(), 0, 1)))
            tag = next(tag for each, name, tag in self._observations if each is interactor and name == event)
            interactor.GetCommand(tag).SetAbortFlag(1)
            if event == "LeftButtonReleaseEvent":
                self._apply_stroke()

    def _apply_stroke(self):
        logic, stroke, self._stroke = self._logic, self._stroke, []
        logic.UpdateReferenceGeometryImage()
        logic.ResetModifierLabelmapToDefault()
        modifier, matrix = logic.GetModifierLabelmap(), slicer.util.vtkMatrixFromArray(np.eye(4))
        modifier.GetWorldToImageMatrix(matrix)
        voxels = vtk_to_numpy(modifier.GetPointData().GetScalars()).reshape(modifier.GetDimensions()[::-1])
        for point in stroke:
            centre = np.rint(matrix.MultiplyPoint(point)[:3]) - modifier.GetExtent()[::2]
            rows, columns = np.ogrid[: voxels.shape[1], : voxels.shape[2]]
            across, down = (
                (columns - centre[0]) * modifier.GetSpacing()[0],
                (rows - centre[1]) * modifier.GetSpacing()[1],
            )
            voxels[int(centre[2]), np.hypot(across, down) <= BRUSH_MM] = 1
        mode = getattr(logic, _MODES[logic.GetSegmentEditorNode().GetActiveEffectName()])
        logic.SaveStateForUndo()
        logic.ModifySegmentByLabelmap(
            logic.GetSegmentationNode(), logic.GetCurrentSegmentID(), modifier, mode, True, False
        )
