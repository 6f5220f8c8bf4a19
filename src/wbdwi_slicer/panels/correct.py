"""Thresholds, one-click tools, undo and redo."""

from functools import partial

from wbdwi_slicer.panels.editor import Editor
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.session import Session

_TOOL_KEYS = {"add": "A", "remove": "D", "cut": "C"}
_EFFECT_KEYS = {"Paint": "1", "Erase": "2", "Scissors": "3"}
_CUT_FROM = ("lesions", "skeleton")


class CorrectPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session) -> None:
        super().__init__("Correct", session)
        ui = self.ui
        self._sliders = {"skeleton": ui.skeletonThreshold, "lesions": ui.lesionThreshold}
        self._editor = Editor(ui.editorSection, on_effect=lambda: self.viewer.use_tool("look"))
        for name, slider in self._sliders.items():
            self.on(slider, "valueChanged(double)", partial(self._slide, name))
        for tool, key in _TOOL_KEYS.items():
            self.on(getattr(ui, tool), "clicked()", partial(self._toggle_tool, tool))
            self.on_keys([key], partial(self._toggle_tool, tool))
        for effect, key in _EFFECT_KEYS.items():
            self.on_keys([key], partial(self._use_effect, effect))
        self.on_keys(["Escape"], partial(self._toggle_tool, "look"))
        self.on(ui.cutFrom, "activated(int)", lambda index: setattr(self.viewer, "cut_from", _CUT_FROM[index]))
        self.on_keys(["Delete", "Backspace"], self._remove_lesion)
        self.on(ui.undo, "clicked()", lambda: session.edit(lambda reading: reading.undo()))
        self.on(ui.redo, "clicked()", lambda: session.edit(lambda reading: reading.redo()))
        self.on(ui.reset, "clicked()", lambda: session.edit(lambda reading: reading.reset()))
        self.on_keys(["Z", "Ctrl+Z"], ui.undo.click)
        self.on_keys(["Y", "Ctrl+Y", "Ctrl+Shift+Z"], ui.redo.click)
        self.on(ui.editorSection, "contentsCollapsed(bool)", lambda _: self._editor.put_down())

    def applies(self) -> bool:
        return self.viewer.reading.is_analysed

    def exit(self) -> None:
        super().exit()
        self._editor.attach(None)
        if self.session.viewer:
            self.viewer.use_tool("look")

    def show(self) -> None:
        super().show()
        is_wanted = not (self.widget.isHidden() or self.ui.editorSection.collapsed or self.session.task)
        self._editor.attach(self.viewer.nodes if is_wanted else None)

    def show_case(self) -> None:
        ui, reading = self.ui, self.viewer.reading
        self.widget.enabled = not self.session.task
        is_marrow = self.viewer.is_marrow
        for widget in (*self._sliders.values(), ui.lesionLabel, ui.skeletonLabel, ui.add, ui.remove):
            widget.setVisible(not is_marrow)
        for name, slider in () if is_marrow else self._sliders.items():
            slider.enabled = reading.has_thresholds
            slider.minimum = min(slider.minimum, reading.threshold(name))  # the command line allows any
            slider.maximum = max(slider.maximum, reading.threshold(name))
            slider.value = reading.threshold(name)
        for tool in _TOOL_KEYS:
            getattr(ui, tool).checked = tool == self.viewer.tool
        ui.cutRow.setVisible(self.viewer.tool == "cut" and not is_marrow)
        ui.cutFrom.currentIndex = _CUT_FROM.index(self.viewer.cut_from)
        ui.undo.enabled, ui.redo.enabled = reading.can_undo, reading.can_redo
        ui.reset.enabled = bool(reading.draft.corrections)

    def paint_subject(self) -> None:
        """Take up the brush, on the skeleton or the marrow."""
        self._use_effect("Paint")
        self._editor.choose(self.viewer.reading.subject)

    def _remove_lesion(self) -> None:
        if not self.viewer.is_marrow:
            self.viewer.remove_lesion_at(self.viewer.point)

    def _slide(self, name: str, value: float) -> None:
        self.session.edit(lambda reading: reading.set_threshold(name, round(value, 2)), sliding=True)

    def _toggle_tool(self, tool: str) -> None:
        if tool in ("look", "cut") or not self.viewer.is_marrow:
            self._editor.put_down()
            self.viewer.use_tool("look" if tool == self.viewer.tool else tool)

    def _use_effect(self, effect: str) -> None:
        self.ui.editorSection.collapsed = False
        self._editor.use(effect)
