"""What the views show: overlays, image, brightness and angle."""

from functools import partial
from typing import Any

from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.session import Session, timer

_IMAGES = ("acquired", "computed", "vcdwi")
_LAYERS = ("marrow", "skeleton", "lesions", "bands", "uncertainty")
_MARROW_LAYERS = frozenset({"marrow", "uncertainty"})
_SPIN_MS, _SPIN_DEGREES = 60, 3


class DisplayPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session, **opening: Any) -> None:
        """`opening` holds the fields of the viewer's `Display` that this module starts a case with."""
        super().__init__("Display", session)
        ui, self._opening = self.ui, opening
        self._boxes = {name: getattr(ui, name) for name in _LAYERS}
        self._spinning = timer(_SPIN_MS, lambda: self.viewer.turn(_SPIN_DEGREES))
        self._hidden: frozenset[str] = frozenset()
        for name, box in self._boxes.items():
            self.on(box, "toggled(bool)", partial(self._show_layer, name))
        self.on(ui.image, "activated(int)", lambda index: self.viewer.show(image=_IMAGES[index]))
        self.on(ui.computedB, "valueChanged(double)", lambda b: self.viewer.show(image="computed", computed_b=b))
        self.on(ui.brightness, "valueChanged(double)", lambda value: self.viewer.show(brightness=value))
        self.on(ui.angle, "valueChanged(double)", lambda value: self.viewer.show(degrees=value))
        self.on(ui.spin, "toggled(bool)", lambda on: self._spinning.start() if on else self._spinning.stop())
        self.on_keys(["Space"], ui.spin.toggle)
        self.on_keys(["H"], self._hide_or_show_layers)

    def enter(self) -> None:
        super().enter()
        if self.session.viewer:
            self.start_case()

    def exit(self) -> None:
        super().exit()
        self._stop_spinning()

    def show(self) -> None:
        if self.session.viewer is None or self.viewer.tool != "look":
            self._stop_spinning()
        super().show()

    def start_case(self) -> None:
        marrow = {"image": "acquired", "layers": _MARROW_LAYERS} if self.viewer.is_marrow else {}
        self.viewer.show(**self._opening | marrow)

    def show_case(self) -> None:
        ui, display = self.ui, self.viewer.display
        ui.layers.setVisible(self.viewer.reading.is_analysed)
        for name, box in self._boxes.items():
            box.checked = name in display.layers
        is_marrow = self.viewer.is_marrow
        ui.marrow.setVisible(is_marrow)
        for widget in (ui.skeleton, ui.lesions, ui.bands, ui.image, ui.imageLabel, ui.computedB, ui.computedBLabel):
            widget.setVisible(not is_marrow)
        ui.image.currentIndex = _IMAGES.index(display.image)
        ui.computedB.value, ui.brightness.value = display.computed_b, display.brightness
        ui.angle.value = display.degrees

    def _show_layer(self, name: str, is_on: bool) -> None:
        layers = self.viewer.display.layers
        self.viewer.show(layers=layers | {name} if is_on else layers - {name})

    def _hide_or_show_layers(self) -> None:
        shown = self.viewer.display.layers
        if self.viewer.unfade() and shown:
            return
        self.viewer.show(layers=frozenset() if shown else self._hidden)
        self._hidden = shown

    def _stop_spinning(self) -> None:
        self._spinning.stop()
        self.ui.spin.checked = False
