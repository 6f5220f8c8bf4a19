"""Slicer's own Segment Editor, and any other module's, while it works on the open case's masks."""

from typing import Any

import slicer

from wbdwi_slicer import application
from wbdwi_slicer.scene.case_nodes import CaseNodes
from wbdwi_slicer.session import timer


class OtherEditors:
    """An editor starts with "Overwrite all". Lesions lie within the skeleton, so a stroke on one would erase the other.

    Here it is set to "Allow overlap" when it turns to the case's masks, and set back when it leaves them.
    """

    def __init__(self, nodes: CaseNodes) -> None:
        self._nodes = nodes
        self._tags: dict[Any, int] = {}
        self._modes_before: dict[Any, int] = {}
        self._checking = timer(0, self._check, once=True)  # after the editor has made its own choices
        self._tags[slicer.mrmlScene] = slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, self._check_soon)
        self._check_soon()

    def forget_history(self) -> None:
        """An editor's Undo restores all masks as it last saw them, and so would take back corrections made since."""
        if self._modes_before:
            application.clear_segment_editor_history(self._nodes.masks)

    def close(self) -> None:
        self._checking.stop()
        self._checking.disconnect("timeout()", self._check)  # or the timer would keep the case in memory
        while self._tags:
            observed, tag = self._tags.popitem()
            observed.RemoveObserver(tag)
        while self._modes_before:
            editor, mode = self._modes_before.popitem()
            editor.SetOverwriteMode(mode)

    def _check_soon(self, *_: object) -> None:
        self._checking.start()

    def _check(self) -> None:
        for editor in slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode"):
            if editor not in self._tags:
                self._tags[editor] = editor.AddObserver("ModifiedEvent", self._check_soon)
            is_on_the_case = editor.GetSegmentationNode() is self._nodes.masks
            if is_on_the_case and editor not in self._modes_before:
                self._modes_before[editor] = editor.GetOverwriteMode()
                editor.SetOverwriteMode(editor.OverwriteNone)
                if editor.GetSingletonTag():  # Slicer's own, which would open on the skeleton and the ADC map
                    self._start_on_lesions(editor)
            elif not is_on_the_case and editor in self._modes_before:
                editor.SetOverwriteMode(self._modes_before.pop(editor))

    def _start_on_lesions(self, editor: Any) -> None:
        editor.SetAndObserveSourceVolumeNode(self._nodes.dwi)
        if self._nodes.masks.GetSegmentation().GetSegment("lesions"):
            editor.SetSelectedSegmentID("lesions")
