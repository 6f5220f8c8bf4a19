"""Fine-tuning the model on the site's corrected cases."""

from pathlib import Path
from typing import Any

import ctk

from wbdwi.cli.summaries import learning
from wbdwi_slicer import application
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.session import Message, Session


class LearnPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__("Learn", session)
        self._learned: Path | None = None
        self.ui.cases.filters = ctk.ctkPathLineEdit.Dirs
        self.on(self.ui.train, "clicked()", self._train)
        self.on(self.ui.use, "clicked()", self._use)

    def enter(self) -> None:
        self.ui.cases.currentPath = str(application.cases_folder())

    def show(self) -> None:
        self.widget.enabled = not self.session.task
        self.ui.use.setVisible(self._learned not in (None, application.path_setting("Model")))

    def _train(self) -> None:
        models = application.cases_folder() / "models"
        unfinished = (folder for folder in models.glob("site-*") if not (folder / "card.json").exists())
        out = next(unfinished, models / application.dated("site"))
        cases = application.typed_path(self.ui.cases.currentPath) or application.cases_folder()
        options = {"cases": [cases], "out": out, "model": application.path_setting("Model")}
        self.session.run("train", options, lambda card: self._show_outcome(out, card))

    def _show_outcome(self, folder: Path, card: dict[str, Any]) -> None:
        self._learned = folder
        self.session.message = Message(f"{learning(card['scores']['cases'])}\nIt is in {folder}")

    def _use(self) -> None:
        application.set_setting("Model", str(self._learned))
        self.session.message = Message("Analyses now use the new model.")
