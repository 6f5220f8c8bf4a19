"""Where cases go, which Python and model do the work, and whether they can."""

from typing import Any

import ctk

from wbdwi.cli.summaries import diagnosis
from wbdwi_slicer import application
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.session import Session


class SettingsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__("Settings", session)
        ui = self.ui
        ui.cases.filters = ui.model.filters = ui.marrowModel.filters = ctk.ctkPathLineEdit.Dirs
        ui.python.options = ctk.ctkPathLineEdit.DontResolveSymlinks  # a virtual environment's Python is a link
        ui.report.setVisible(False)
        self.keep_in_setting(ui.cases, "Cases", application.cases_folder)
        for name, box in {"Python": ui.python, "Model": ui.model, "MarrowModel": ui.marrowModel}.items():
            self.keep_in_setting(box, name)
        self.on(ui.diagnose, "clicked()", lambda: session.run("doctor", {}, self._show_diagnosis))

    def show(self) -> None:
        self.widget.enabled = not self.session.task

    def _show_diagnosis(self, found: dict[str, Any]) -> None:
        self.ui.report.plainText = diagnosis(found)
        self.ui.report.setVisible(True)
