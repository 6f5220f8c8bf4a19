"""Keeps Slicer from offering to "discard modifications" that are saved in the case, and would stay."""

from collections.abc import Callable, Sequence
from typing import Any

import qt

from wbdwi_slicer import application


class ClosingWatch(qt.QObject):
    """Slicer asks when a node that editors list has not been written by Slicer itself.

    It looks straight after one of the events below, so the saved nodes are hidden until the event loop next turns.
    Nothing is told of that, and nothing else in the scene escapes the question.
    """

    def __init__(self, saved_nodes: Callable[[], Sequence[Any]]) -> None:
        super().__init__()
        self._saved_nodes = saved_nodes
        self._events = (qt.QEvent.Close, qt.QEvent.Shortcut, qt.QEvent.Hide)  # of window, action and menu
        for each in application.ways_to_close():
            each.installEventFilter(self)

    def eventFilter(self, _watched: Any, event: Any) -> bool:
        if event.type() in self._events:
            listed = [node for node in self._saved_nodes() if not node.GetHideFromEditors()]
            _hide_from_editors(listed, True)
            qt.QTimer.singleShot(0, lambda: _hide_from_editors(listed, False))
        return False


def _hide_from_editors(nodes: Sequence[Any], is_hidden: bool) -> None:
    for node in nodes:
        node.SetDisableModifiedEvent(True)
        node.SetHideFromEditors(is_hidden)
        node.SetDisableModifiedEvent(False)
