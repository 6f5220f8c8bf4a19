"""The modules' keys, which give way where Slicer has a use of its own for them."""

from collections.abc import Callable
from typing import Any

import qt
import slicer


def _is_drawing() -> bool:
    editors = slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode")
    return any(editor.GetActiveEffectName() == "Draw" for editor in editors)


def _is_on_a_markup() -> bool:
    """Whether the mouse is over a ruler or a point, or is placing one."""
    displays = slicer.util.getNodesByClass("vtkMRMLMarkupsDisplayNode")
    return any(display.HasActiveComponent() for display in displays)


# A shortcut takes its key before any view sees it. These belong to Slicer while their condition holds.
_SHARED: dict[str, tuple[Callable[[], bool], int, str]] = {
    "A": (_is_drawing, qt.Qt.Key_A, "a"),  # applies the outline
    "Delete": (_is_on_a_markup, qt.Qt.Key_Delete, "\x7f"),  # deletes the point
    "Backspace": (_is_on_a_markup, qt.Qt.Key_Backspace, "\b"),
}


def passed_to_slicer(key: str, shortcut: Any) -> bool:
    """If Slicer is waiting for this key, send it on to the widget that would have got it."""
    if key not in _SHARED:
        return False
    is_waiting, code, text = _SHARED[key]
    if not is_waiting():
        return False
    if widget := slicer.app.focusWidget():
        shortcut.enabled = False
        slicer.app.sendEvent(widget, qt.QKeyEvent(qt.QEvent.KeyPress, code, qt.Qt.NoModifier, text))
        shortcut.enabled = True
    return True
