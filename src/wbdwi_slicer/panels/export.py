"""Handing the results on."""

from pathlib import Path

import ctk

from wbdwi.core.errors import InputError
from wbdwi_slicer import application
from wbdwi_slicer.panels.panel import CasePanel
from wbdwi_slicer.scene.tables import load_table
from wbdwi_slicer.session import Message, Session

_TABLES = {"summary.csv": "WBDWI summary", "lesions.csv": "WBDWI lesions"}


class ExportPanel(CasePanel):
    shows_marrow = True

    def __init__(self, session: Session) -> None:
        super().__init__("Export", session)
        self.ui.folder.filters = ctk.ctkPathLineEdit.Dirs
        self._shown_draft: object = None
        self.keep_in_setting(self.ui.folder, "Export", _export_folder)
        self.on(self.ui.exportButton, "clicked()", self._export)
        self.on(self.ui.dicom, "clicked()", self._export_dicom)
        self.on(self.ui.report, "clicked()", self._open_report)
        self.on_keys(["Ctrl+E"], self._export)

    def show_case(self) -> None:
        self.widget.enabled = not self.session.task
        ui = self.ui
        for widget in (ui.dicom, ui.signedBy, ui.signedByLabel, ui.organization, ui.organizationLabel):
            widget.setVisible(not self.viewer.is_marrow)  # the DICOM export holds no marrow
        if self.viewer.reading.draft is not self._shown_draft:  # a signature is for the masks that were on show
            self._shown_draft, self.ui.signedBy.text = self.viewer.reading.draft, ""

    def _case(self) -> Path:
        """What is handed on, or signed, must be what the reader has seen."""
        if self.viewer.reading.is_outdated:
            raise InputError("The case was changed outside this window.", "Review it again once it is shown anew.")
        return self.viewer.reading.case.folder

    def _new_folder(self, suffix: str = "") -> Path:
        name = application.dated(application.case_name(self.viewer.reading.provenance["fingerprint"]))
        return _export_folder() / f"{name}{suffix}"

    def _export(self) -> None:
        case, out = self._case(), self._new_folder()
        self.session.run("export", {"case": case, "out": out}, lambda _: self._exported(out))

    def _export_dicom(self) -> None:
        out, reader = self._new_folder("-dicom"), self.ui.signedBy.text.strip()
        signature = {"signed_by": reader, "organization": self.ui.organization.text.strip()} if reader else {}

        def exported(_: object) -> None:
            self.ui.signedBy.text = ""
            self.session.message = Message(f"Exported DICOM{', signed off,' * bool(reader)} to {out}")

        self.session.run("export", {"case": self._case(), "dicom": out, **signature}, exported)

    def _exported(self, out: Path) -> None:
        for file, name in _TABLES.items():
            if (out / file).exists():
                load_table(out / file, name)
        self.session.message = Message(f"Exported to {out}\nThe numbers are also in Slicer's Tables module.")

    def _open_report(self) -> None:
        case = self._case()
        self.session.run("stats", {"case": case}, lambda _: application.open_with_system(case / "report.html"))


def _export_folder() -> Path:
    return application.path_setting("Export") or application.cases_folder() / "exports"
