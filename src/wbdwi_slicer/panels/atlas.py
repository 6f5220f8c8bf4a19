"""Building a normal atlas, looking at it, drawing its VOIs, and its statistics."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from wbdwi.cli import summaries
from wbdwi.core.errors import InputError
from wbdwi_slicer import application, layout
from wbdwi_slicer.panels.editor import Editor
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.session import Message, Session, timer

if TYPE_CHECKING:
    from wbdwi.formats.atlas import Part
    from wbdwi_slicer.viewer.atlas_viewer import AtlasViewer, Picture

_IMAGES = {"high_b": "High b-value", "vcdwi": "vcDWI", "adc": "ADC", "water_fraction": "Water fraction"}
_STATISTICS = {"mean": "mean", "sd": "SD", "cv": "%CV", "count": "count"}


class AtlasPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__("Atlas", session)
        ui = self.ui
        self.viewer: AtlasViewer | None = None
        self._images: list[str] = []
        self._editor = Editor(ui.editorSection, on_effect=lambda: None)
        self._saving = timer(0, lambda: None, once=True)  # a stroke changes the segmentation several times
        self.on(self._saving, "timeout()", self._save_vois)
        self.keep_in_setting(ui.participants, "Participants")
        self.on(ui.build, "clicked()", self._build)
        self.on(ui.statistics, "clicked()", self._statistics)
        self.on(ui.browse, "clicked()", lambda: self._browse(_atlas_in_use(), 0))
        self.on(ui.stratum, "activated(int)", lambda index: self._browse(self._shown.part.folder.parent, index))
        self.on(ui.image, "activated(int)", lambda index: self._shown.show_image(self._images[index]))
        self.on(ui.volunteer, "activated(int)", lambda _: self._show_volunteer())
        self.on(ui.fade, "valueChanged(double)", lambda opacity: self._shown.fade(opacity))
        self.on(ui.editorSection, "contentsCollapsed(bool)", lambda _: self._editor.put_down())
        self._tag: int | None = None  # while the module is the current one

    @property
    def _shown(self) -> AtlasViewer:
        assert self.viewer
        return self.viewer

    def enter(self) -> None:
        self._tag = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self._leave_browser())
        self.session.before_opening = self._close  # a case needs the views

    def exit(self) -> None:
        if self._tag is not None:
            slicer.mrmlScene.RemoveObserver(self._tag)
        self._tag = self.session.before_opening = None
        self._leave_browser()

    def _leave_browser(self) -> None:
        with self.session.reporting():
            if self.viewer:
                self._close()
                layout.hand_back()

    def show(self) -> None:
        self.widget.enabled = not self.session.task
        self.ui.browser.setVisible(self.viewer is not None)
        self.ui.fade.enabled = self.ui.volunteer.currentIndex > 0
        self._editor.attach(None if self.ui.editorSection.collapsed or self.session.task else self.viewer)

    def _browse(self, atlas: Path, stratum: int) -> None:
        if self._tag is not None:
            self.session.close()
            self._close()
            layout.show()
            read = partial(_read_stratum, atlas, stratum)
            self.session.load("Opening the atlas", read, lambda loaded: self._show_stratum(stratum, *loaded))

    def _show_stratum(self, index: int, parts: list[Part], mean: Picture, anatomy: Picture) -> None:
        from wbdwi_slicer.viewer.atlas_viewer import AtlasViewer

        if self._tag is None:
            return
        _fill(self.ui.stratum, [f"{part.entry['name'].replace('_', ', ')}: {part.count} people" for part in parts])
        self.ui.stratum.currentIndex, part = index, parts[index]
        titles = {
            f"{name}_{kind}": f"{title}, {word}"
            for name, title in _IMAGES.items()
            for kind, word in _STATISTICS.items()
        }
        self._images = list(filter(part.has, titles))
        _fill(self.ui.image, [titles[name] for name in self._images])
        checks = (
            "Line {line}: Dice {inner_dice:.2f}, agreement {agreement:.2f}".format(**each)
            for each in part.entry["volunteers"]
        )
        _fill(self.ui.volunteer, ["The reference alone", *checks])
        with slicer.util.RenderBlocker():
            self.viewer = AtlasViewer(part, mean, anatomy, on_drawn=self._saving.start)

    def _show_volunteer(self) -> None:
        self._shown.show_volunteer(self.ui.volunteer.currentIndex - 1)
        self._shown.fade(self.ui.fade.value)

    def _save_vois(self) -> None:
        if self.viewer:
            self.viewer.save_vois()

    def _close(self) -> None:
        viewer, self.viewer = self.viewer, None
        self._editor.attach(None)
        if viewer:
            viewer.close()

    def _participants(self) -> Path:
        if (path := application.path_setting("Participants")) is None:
            raise InputError("No participants table is chosen.", "Give a CSV with exam, sex, age and bmi.")
        return path

    def _build(self) -> None:
        def built(index: dict[str, Any]) -> None:
            application.set_setting("NormalAtlas", str(out))
            self._browse(out, 0)
            self.session.message = Message(f"{summaries.atlas(index)}\nIt is in {out}, and is now the atlas in use.")

        out, corrects = _new_folder("normal"), self.ui.correctDistortion.checked
        options = {"participants": self._participants(), "out": out, "correct_distortion": corrects}
        self.session.run("atlas-build", options, built)

    def _statistics(self) -> None:
        def measured(found: dict[str, Any]) -> None:
            self.session.message = Message(f"{summaries.atlas(found)}\nTables and maps are in {out}")
            application.open_with_system(out / "report.html")

        self._save_vois()  # or the statistics could be of older ones
        out = _new_folder("statistics")
        self.session.run(
            "atlas-stats", {"participants": self._participants(), "atlas": _atlas_in_use(), "out": out}, measured
        )


def _read_stratum(folder: Path, index: int) -> tuple[list[Part], Picture, Picture]:
    from wbdwi.formats.atlas import Atlas
    from wbdwi_slicer.viewer.atlas_viewer import Picture

    parts = Atlas.open(folder, "normal").parts
    return parts, Picture.read(parts[index], "high_b_mean"), Picture.read(parts[index], "physique/lean")


def _atlas_in_use() -> Path:
    if (folder := application.path_setting("NormalAtlas")) is None:
        raise InputError("No normal atlas is chosen.", "Build one, or give its folder beside the exam.")
    return folder


def _new_folder(kind: str) -> Path:
    return application.cases_folder() / "atlases" / application.dated(kind)


def _fill(box: Any, titles: list[str]) -> None:
    box.clear()
    box.addItems(titles)
