"""What every panel does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt

from wbdwi_slicer import application
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi_slicer.viewer.viewer import Viewer


class Panel:
    """Widgets from a .ui file. They keep no state of their own: `refresh` shows the session's."""

    def __init__(self, ui_name: str, session: Session) -> None:
        self.session = session
        self.widget, self.ui = application.load_ui(ui_name)
        self._shortcuts: list[Any] = []
        self._is_refreshing = False

    def show(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        if not self._is_refreshing:
            self._is_refreshing = True
            try:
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

    def on_keys(self, keys: list[str], action: Callable[[], object]) -> None:
        """While the module is the current one, and the panel is in use."""
        window = application.main_window()
        for key in keys if window else ():
            shortcut = qt.QShortcut(qt.QKeySequence(key), window)
            shortcut.enabled = False
            self.on(shortcut, "activated()", lambda: self.widget.enabled and not self.widget.isHidden() and action())
            self._shortcuts.append(shortcut)


class CasePanel(Panel):
    """A panel that is there only while a case is open."""

    shows_marrow = False  # whether it is there, too, while the case's marrow is on show

    @property
    def viewer(self) -> Viewer:
        assert self.session.viewer
        return self.session.viewer

    def applies(self) -> bool:
        return True

    def show_case(self) -> None:
        raise NotImplementedError

    def show(self) -> None:
        viewer = self.session.viewer
        is_wanted = viewer is not None and (self.shows_marrow or not viewer.is_marrow) and self.applies()
        self.widget.setVisible(is_wanted)
        if is_wanted:
            self.show_case()
