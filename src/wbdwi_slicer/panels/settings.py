"""Where cases go, which Python and model do the work, and whether they can."""

from functools import partial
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
        self._paths = {"Cases": ui.cases, "Python": ui.python, "Model": ui.model, "MarrowModel": ui.marrowModel}
        ui.cases.filters = ui.model.filters = ui.marrowModel.filters = ctk.ctkPathLineEdit.Dirs
        ui.report.setVisible(False)
        for name, box in self._paths.items():
            self.on(box, "currentPathChanged(QString)", partial(application.set_setting, name))
        self.on(ui.diagnose, "clicked()", lambda: session.run("doctor", {}, self._show_diagnosis))

    def enter(self) -> None:
        for name, box in self._paths.items():
            box.currentPath = str(application.cases_folder()) if name == "Cases" else application.setting(name)

    def show(self) -> None:
        self.widget.enabled = not self.session.task
        if self.ui.model.currentPath != application.setting("Model"):  # another panel chose one
            self.ui.model.currentPath = application.setting("Model")

    def _show_diagnosis(self, found: dict[str, Any]) -> None:
        self.ui.report.plainText = diagnosis(found)
        self.ui.report.setVisible(True)
