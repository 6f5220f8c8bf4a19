"""Stands in for Slicer's own Segment Editor module."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget


class SegmentEditor(ScriptedLoadableModule):
    def __init__(self, parent):
        super().__init__(parent)
        parent.title = "Segment Editor"


class SegmentEditorWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        self.editor = slicer.qMRMLSegmentEditorWidget()
        self.editor.setEffectNameOrder(["Paint", "Erase"])
        self.editor.setMRMLScene(slicer.mrmlScene)
        self.layout.addWidget(self.editor)
        self.layout.addStretch(1)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.editor.setSegmentationNode(None))

    def enter(self):
        """It starts with Slicer's defaults, on the first segmentation of the scene."""
        scene = slicer.mrmlScene
        parameters = scene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if parameters is None:
            parameters = slicer.vtkMRMLSegmentEditorNode()
            parameters.SetSingletonTag("SegmentEditor")
            scene.AddNode(parameters)
        self.editor.installKeyboardShortcuts()
        self.editor.setMRMLSegmentEditorNode(parameters)
        if not self.editor.segmentationNode():
            self.editor.setSegmentationNode(scene.GetFirstNodeByClass("vtkMRMLSegmentationNode"))

    def exit(self):
        self.editor.setActiveEffectByName("")
        self.editor.uninstallKeyboardShortcuts()
