"""What the three modules' description, widget and logic have in common."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleWidget,
)

from wbdwi_slicer import application, layout
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.session import Session, shared_session

if TYPE_CHECKING:
    from wbdwi.workflows.reading import Reading

_RESEARCH_USE = (
    "<p><b>For research use only.</b> The bundled models learned from simulated scans, and have not been validated on "
    "real whole-body exams. Review every mask before you use its numbers.</p>"
)


class Module(ScriptedLoadableModule):
    title: str
    help_text: str

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = self.title
        parent.categories = ["Whole-Body DWI"]
        parent.dependencies = ["Segmentations", "SegmentEditor", "Tables", "Terminologies"]
        parent.contributors = ["The SlicerWBDWI developers"]
        parent.helpText = self.help_text + _RESEARCH_USE
        parent.acknowledgementText = "The file LICENSE-DATA.md credits the anatomy that the bundled model learned from."
        parent.icon = qt.QIcon(str(application.RESOURCES / "Icons" / f"{self.moduleName}.png"))
        application.on_startup(self._start)

    def _start(self) -> None:
        if application.is_loaded(self.moduleName):
            shared_session()  # from now on, a saved scene reopens its case


class Widget(ScriptedLoadableModuleWidget):
    logic: "Logic"  # where `slicer.util.getModuleLogic` looks

    def make_panels(self, session: Session) -> Sequence[Panel]:
        raise NotImplementedError

    def subject(self) -> str:
        """What to show of a case that has both a skeleton and marrow."""
        return "skeleton"

    def setup(self) -> None:
        super().setup()
        self.session = shared_session()
        self.panels = self.make_panels(self.session)
        for panel in self.panels:
            self.layout.addWidget(panel.widget)
        self.layout.addStretch(1)
        if self.parent.isEntered:  # a reload sets up a new widget, and does not enter it
            self.enter()
        self._refresh()

    def enter(self) -> None:
        self.session.listeners.append(self._refresh)
        self._was_probe_collapsed = application.collapse_data_probe(True)  # it would push the panels out of sight
        self.session.turn_to(self.subject())
        if self.session.viewer:
            layout.show()
        elif not self.session.task:
            self.session.reopen_stored_case()  # a scene that Slicer was started with came before the session
        for panel in self.panels:
            panel.enter()
        self._refresh()

    def exit(self) -> None:
        if self._refresh in self.session.listeners:
            self.session.listeners.remove(self._refresh)
            for panel in self.panels:
                panel.exit()
            self.session.save()
            application.collapse_data_probe(self._was_probe_collapsed)

    def cleanup(self) -> None:
        self.exit()

    def _refresh(self) -> None:
        for panel in self.panels:
            panel.refresh()


class Logic(ScriptedLoadableModuleLogic):
    """For scripts and the Python console. Each call returns when it is done, and raises `wbdwi.InputError`."""

    command: str
    subject = "skeleton"

    @property
    def session(self) -> Session:
        return shared_session()

    def process(self, exam: str | PathLike[str], out: str | PathLike[str], **options: Any) -> "Reading":
        """Run the module's job on an exam, with the options of the `wbdwi` function, and open the case."""
        self.run(self.command, exam=exam, out=out, **options)
        return self.open(out)

    def open(self, case: str | PathLike[str]) -> "Reading":
        self.session.subject = self.subject
        self.session.open(Path(case))
        self.session.wait()
        if self.session.viewer is None:
            raise InterruptedError("Cancelled")
        return self.session.viewer.reading

    def run(self, command: str, **options: Any) -> dict[str, Any]:
        """Any `wbdwi` job, in the worker. Returns its `results.json`, or what it prints as JSON."""
        outcomes: list[dict[str, Any]] = []
        self.session.run(command, options, outcomes.append)
        self.session.wait()
        if not outcomes:
            raise InterruptedError("Cancelled")
        return outcomes[0]
