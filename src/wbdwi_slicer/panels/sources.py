"""The pages of the exam panel: each is one way to say which exam or case to load."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt
import slicer

from wbdwi.core.errors import InputError
from wbdwi_slicer import application
from wbdwi_slicer.panels.texts import title_of

FOLDER, DATABASE, SCENE, SAVED, DEMO = range(5)
_SAVED_CASES_LISTED = 200


class Sources:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._volume_ids: list[str] = []
        self._written: tempfile.TemporaryDirectory[str] | None = None

    @property
    def kind(self) -> int:
        return int(self._ui.source.currentIndex)

    def fill(self) -> None:
        """List what there is to choose from now."""
        for kind, page in enumerate((self._ui.folder, self._ui.studies, self._ui.scene, self._ui.cases, self._ui.demo)):
            page.setVisible(kind == self.kind)
        self._ui.bValuesRow.setVisible(self.kind in (FOLDER, DATABASE))
        if self.kind == DATABASE:
            fill_box(self._ui.studies, application.dicom_studies(), "Choose a study", "The database is empty")
        elif self.kind == SAVED:
            fill_box(self._ui.cases, saved_cases(), "Choose a case", "No case has been saved yet")
        elif self.kind == SCENE:
            self._list_volumes()

    def case(self) -> Path | None:
        """The chosen folder, if it is a case."""
        folder = self._folder()
        return folder if folder and (folder / "provenance.json").is_file() else None

    def exam(self) -> Path | list[str] | None:
        """A path, or a list of DICOM files."""
        if folder := self._folder():
            if not folder.exists():
                raise InputError("There is no such folder or file.", "Check its spelling, or browse for it.")
            return folder
        if self.kind == DATABASE and (study := _chosen(self._ui.studies)):
            return application.dicom_files(study)
        return None

    def b_values(self) -> list[float] | None:
        """For images that state none."""
        typed = self._ui.bValues.text.replace(",", " ").split()
        if not all(map(str.isdecimal, typed)):
            raise InputError("The b-values are not whole numbers.", "Type them in s/mm², such as: 50 900")
        return list(map(float, typed)) or None

    def exam_of_volumes(self) -> str:
        from wbdwi_slicer.scene.volumes import write_exam

        typed = [self._ui.volumes.item(row, 1).text().strip() for row in range(len(self._volume_ids))]
        chosen = [(slicer.mrmlScene.GetNodeByID(each), b) for each, b in zip(self._volume_ids, typed, strict=True) if b]
        if not all(node for node, _ in chosen):
            self._list_volumes()
            raise InputError("A volume is no longer in the scene.", "Fill in the table again.")
        self._written = tempfile.TemporaryDirectory(prefix="wbdwi-")  # the one before it is deleted
        write_exam(chosen, Path(self._written.name))
        return self._written.name

    def _folder(self) -> Path | None:
        typed = {FOLDER: self._ui.folder.currentPath, SAVED: _chosen(self._ui.cases)}.get(self.kind, "")
        return application.typed_path(typed)

    def _list_volumes(self) -> None:
        from wbdwi_slicer.scene.volumes import candidates

        found, table = candidates(), self._ui.volumes
        if (ids := [node.GetID() for node, _ in found]) == self._volume_ids:
            return
        self._volume_ids, table.rowCount = ids, len(found)
        for row, (node, b_value) in enumerate(found):
            name = qt.QTableWidgetItem(node.GetName())
            name.setFlags(qt.Qt.ItemIsEnabled)
            table.setItem(row, 0, name)
            table.setItem(row, 1, qt.QTableWidgetItem("" if b_value is None else f"{b_value:.0f}"))
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)


def saved_cases() -> dict[str, str]:
    from wbdwi.formats.cohort import cases_in

    folders = sorted(cases_in(application.cases_folder()), key=lambda path: -(path / "results.json").stat().st_mtime)
    titles = {}
    for folder in folders[:_SAVED_CASES_LISTED]:
        titles[str(folder)] = folder.name
        with suppress(OSError, ValueError):  # a shared case has no identity
            titles[str(folder)] = title_of(json.loads((folder / "identity.json").read_bytes())) or folder.name
    return titles


def fill_box(box: Any, titles: dict[str, str], prompt: str, if_empty: str) -> None:
    chosen = _chosen(box)
    box.clear()
    box.addItem(prompt if titles else if_empty, "")
    for key, title in titles.items():
        box.addItem(title, key)
    box.currentIndex = max(box.findData(chosen), 0)


def _chosen(box: Any) -> str:
    return str(box.itemData(box.currentIndex) or "")
