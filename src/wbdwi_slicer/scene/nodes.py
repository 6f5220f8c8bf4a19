"""Adding, observing and removing the nodes of a case or an atlas."""

from collections.abc import Callable
from typing import Any

import slicer

# A stroke sends the first. The editor's undo and its Clear send only some of the others.
_SEGMENT_EVENTS = (
    "SourceRepresentationModified",
    "RepresentationModified",
    "SegmentModified",
    "SegmentAdded",
    "SegmentRemoved",
)


def add_node(kind: str, name: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(kind, name)
    node.CreateDefaultDisplayNodes()
    if node.IsA("vtkMRMLVolumeNode"):
        node.GetDisplayNode().AutoWindowLevelOff()
    return node


def observe_segments(node: Any, observer: Callable[..., None]) -> list[int]:
    """Returns the tags."""
    return [node.AddObserver(getattr(slicer.vtkSegmentation, event), observer) for event in _SEGMENT_EVENTS]


def remove_node(node: Any) -> None:
    for each in (node, node.GetDisplayNode(), node.GetStorageNode()):
        if each and each.GetScene():
            slicer.mrmlScene.RemoveNode(each)
