"""What every panel does."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import qt

from wbdwi_slicer import application
from wbdwi_slicer.keys import passed_to_slicer
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi_slicer.viewer.viewer import Viewer


class SettingBox:
    def __init__(self, box: Any, name: str, default: Callable[[], object]) -> None:
        self._box, self._name, self._default = box, name, default
        self._known = ""  # so that the default does not come back into a box that is being typed in

    def store(self, path: str) -> None:
        application.set_setting(self._name, path)
        self._known = self._value()

    def show(self) -> None:
        if self._value() != self._known:
            self._box.currentPath = self._known = self._value()

    def _value(self) -> str:
        return application.setting(self._name) or str(self._default())


class Panel:
    """Widgets from a .ui file. They keep no state of their own: `refresh` shows the session's."""

    def __init__(self, ui_name: str, session: Session) -> None:
        self.session = session
        self.widget, self.ui = application.load_ui(ui_name)
        self._shortcuts: list[Any] = []
        self._setting_boxes: list[SettingBox] = []
        self._is_refreshing = False

    def show(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        if not self._is_refreshing:
            self._is_refreshing = True
            try:
                for box in self._setting_boxes:
                    box.show()
                self.show()
            finally:
                self._is_refreshing = False

    def enter(self) -> None:
        for shortcut in self._shortcuts:
            shortcut.enabled = True

    def exit(self) -> None:
        for shortcut in self._shortcuts:
            shortcut.enabled = False

    def on(self, widget: Any, signal: str, action: Callable[..., object]) -> None:
        """Act on what the user does, and not on what `show` sets."""

        def act(*arguments: Any) -> None:
            if not self._is_refreshing:
                with self.session.reporting():
                    action(*arguments)

        widget.connect(signal, act)

    def on_path(self, box: Any, action: Callable[[], object]) -> None:
        """When a path box changes. One that is emptied says only that it is no longer valid."""
        self.on(box, "currentPathChanged(QString)", lambda _: action())
        self.on(box, "validInputChanged(bool)", lambda is_valid: is_valid or action())

    def keep_in_setting(self, box: Any, name: str, default: Callable[[], object] = str) -> None:
        """A path box that shows the setting, or `default` while that is empty."""
        self._setting_boxes.append(kept := SettingBox(box, name, default))
        self.on_path(box, lambda: kept.store(box.currentPath))

    def on_keys(self, keys: list[str], action: Callable[[], object]) -> None:
        """While the module is the current one, and the panel is in use."""
        window = application.main_window()
        for key in keys if window else ():
            shortcut = qt.QShortcut(qt.QKeySequence(key), window)
            shortcut.enabled = False
            self.on(shortcut, "activated()", partial(self._press, key, shortcut, action))
            self._shortcuts.append(shortcut)

    def _press(self, key: str, shortcut: Any, action: Callable[[], object]) -> None:
        if not passed_to_slicer(key, shortcut) and self.widget.enabled and not self.widget.isHidden():
            action()


class CasePanel(Panel):
    """A panel that is there only while a case is open."""

    shows_marrow = False  # whether it is there, too, while the case's marrow is on show

    def __init__(self, ui_name: str, session: Session) -> None:
        super().__init__(ui_name, session)
        self._started: Callable[[], object] = lambda: None  # the viewer: weakly, so that a closed case is freed

    @property
    def viewer(self) -> Viewer:
        assert self.session.viewer
        return self.session.viewer

    def applies(self) -> bool:
        return True

    def start_case(self) -> None:
        """Before a case is first shown."""

    def show_case(self) -> None:
        raise NotImplementedError

    def show(self) -> None:
        viewer = self.session.viewer
        is_wanted = viewer is not None and (self.shows_marrow or not viewer.is_marrow) and self.applies()
        self.widget.setVisible(is_wanted)
        if is_wanted:
            if viewer is not self._started():
                self._started = weakref.ref(self.viewer)
                self.start_case()
            self.show_case()
