"""Where cases go, which Python and model do the work, and whether they can."""

from typing import Any

import ctk

from wbdwi.cli.summaries import diagnosis
from wbdwi_slicer import application, packages
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.session import Session


class SettingsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__("Settings", session)
        ui = self.ui
        ui.cases.filters = ui.wheels.filters = ui.model.filters = ui.marrowModel.filters = ctk.ctkPathLineEdit.Dirs
        ui.python.options = ctk.ctkPathLineEdit.DontResolveSymlinks  # a virtual environment's Python is a link
        ui.report.setVisible(False)
        self.keep_in_setting(ui.cases, "Cases", application.cases_folder)
        boxes = {"Python": ui.python, "Wheels": ui.wheels, "Model": ui.model, "MarrowModel": ui.marrowModel}
        for name, box in boxes.items():
            self.keep_in_setting(box, name)
        self.on(ui.setUp, "clicked()", lambda: session.set_up())
        self.on(ui.diagnose, "clicked()", lambda: session.run("doctor", {}, self._show_diagnosis))

    def show(self) -> None:
        self.widget.enabled = not self.session.task
        self.ui.setUp.enabled = not packages.chosen_python()

    def _show_diagnosis(self, found: dict[str, Any]) -> None:
        advice = "" if found["ok"] or packages.chosen_python() else "\nClick Set up to install the packages afresh."
        self.ui.report.plainText = diagnosis(found) + advice
        self.ui.report.setVisible(True)
