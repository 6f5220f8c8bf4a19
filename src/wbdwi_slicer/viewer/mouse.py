"""The mouse in the reading views: click, turn the MIP, or draw an outline on it."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import slicer

if TYPE_CHECKING:
    from wbdwi_slicer.viewer.viewer import Viewer
    from wbdwi_slicer.viewer.views import View, Views

_PRIORITY = 0.5  # after the Segment Editor's effects, before Slicer's own handling
_CLICK_WITHIN_PIXELS = 4
_DEGREES_PER_PIXEL = 0.5
_DEGREES_PER_NOTCH = 10


class Mouse:
    def __init__(self, viewer: Viewer, views: Views) -> None:
        self._viewer, self._views = viewer, views
        self._path: list[tuple[int, int]] = []  # since the button went down on the MIP
        self._is_dragging = False
        self._tags: dict[tuple[Any, str], int] = {}
        on_mip = {
            "LeftButtonPressEvent": self._press,
            "MouseMoveEvent": self._move,
            "LeftButtonReleaseEvent": self._release,
            "MouseWheelForwardEvent": partial(self._wheel, 1),
            "MouseWheelBackwardEvent": partial(self._wheel, -1),
        }
        for view in views.all:
            handlers = on_mip if view is views.mip else {"LeftButtonPressEvent": partial(self._press_slice, view)}
            for event, handler in (handlers | {"LeftButtonDoubleClickEvent": self._double_click}).items():
                observer = partial(self._handle, handler)
                self._tags[view.interactor, event] = view.interactor.AddObserver(event, observer, _PRIORITY)

    def close(self) -> None:
        for (interactor, _), tag in self._tags.items():
            interactor.RemoveObserver(tag)

    def _handle(self, handler: Any, interactor: Any, event: str) -> None:
        """A handler returns whether it used the event up. With a key held, or in another mouse mode, Slicer has it."""
        mode = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLInteractionNode")
        has_key = interactor.GetShiftKey() or interactor.GetControlKey() or interactor.GetAltKey()
        is_ours = self._path or (not has_key and mode.GetCurrentInteractionMode() == mode.ViewTransform)
        if is_ours and handler(interactor.GetEventPosition()):
            interactor.GetCommand(self._tags[interactor, event]).SetAbortFlag(1)

    def _press_slice(self, view: View, pixel: tuple[int, int]) -> bool:
        self._viewer.click_slice(view.position_mm(pixel))
        return self._viewer.tool in ("add", "remove")

    def _double_click(self, _: tuple[int, int]) -> bool:
        """With a tool in hand, its first click has done the work. Slicer would go on to maximise the view."""
        return self._viewer.tool != "look"

    def _press(self, pixel: tuple[int, int]) -> bool:
        self._path, self._is_dragging = [pixel], False
        return True

    def _move(self, pixel: tuple[int, int]) -> bool:
        if not self._path:
            return False
        self._is_dragging = self._is_dragging or math.dist(pixel, self._path[0]) > _CLICK_WITHIN_PIXELS
        if self._is_dragging:
            self._path.append(pixel)
            if self._viewer.tool == "cut":
                self._views.show_outline(self._path)
            else:
                self._viewer.turn((self._path[-2][0] - pixel[0]) * _DEGREES_PER_PIXEL)
        return True

    def _release(self, _: tuple[int, int]) -> bool:
        path_mm, self._path = [self._views.mip.position_mm(pixel) for pixel in self._path], []
        self._views.show_outline([])
        if len(path_mm) == 1:
            self._viewer.click_mip(path_mm[0])
        elif len(path_mm) > 2 and self._viewer.tool == "cut":
            self._viewer.cut(path_mm)
        return bool(path_mm)

    def _wheel(self, direction: int, _: tuple[int, int]) -> bool:
        if not self._path:  # an outline holds for one angle
            self._viewer.turn(direction * _DEGREES_PER_NOTCH)
        return True
