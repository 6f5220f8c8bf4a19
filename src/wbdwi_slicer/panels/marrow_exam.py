"""The exam panel of a module that segments marrow where there is Dixon, and the skeleton otherwise."""

from typing import Any

from wbdwi_slicer import application
from wbdwi_slicer.panels.contents import dixon_among
from wbdwi_slicer.panels.exam import ExamPanel
from wbdwi_slicer.session import Session

_SUBJECTS = ("marrow", "skeleton")


def job_for(contrasts: list[str], subject: str) -> str:
    """`contrasts` are as `inspect` lists them."""
    return "marrow" if dixon_among(contrasts) and (subject == "marrow" or "dwi" not in contrasts) else "analyze"


class MarrowExamPanel(ExamPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "analyze", "Analyse")
        self._choices_widget, self._choices = application.load_ui("Subject")
        self.widget.layout().insertWidget(0, self._choices_widget)
        self.on(self._choices.subject, "activated(int)", lambda _: session.turn_to(self.subject))
        self.on(self._choices.contrast, "activated(int)", lambda _: self._choose())

    @property
    def subject(self) -> str:
        return _SUBJECTS[self._choices.subject.currentIndex]

    def show(self) -> None:
        self._command = job_for(self._found["contrasts"] if self._found else [], self.subject)
        self._verb = "Find marrow" if self._command == "marrow" else "Analyse"
        self._choices_widget.enabled = not self.session.task
        self._choices.contrastRow.setVisible(self.session.viewer is None or not self.ui.section.collapsed)
        super().show()

    def _inspect(self, **exam: Any) -> None:
        from wbdwi.core.exam import DIXON_CONTRASTS

        index = self._choices.contrast.currentIndex
        super()._inspect(**exam | ({"contrast": DIXON_CONTRASTS[index - 1]} if index else {}))
