"""Choosing an exam, seeing what it holds, and starting the module's job on it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ctk

from wbdwi_slicer import application
from wbdwi_slicer.panels.contents import describe
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.panels.sources import DEMO, Sources
from wbdwi_slicer.session import Session, timer
from wbdwi_slicer.tasks import JobError, Worker

_TYPING_RESTS_MS = 600


class ExamPanel(Panel):
    def __init__(self, session: Session, command: str, verb: str) -> None:
        super().__init__("Exam", session)
        self._command, self._verb = command, verb
        self._sources = Sources(self.ui)
        self._exam: dict[str, Any] = {}  # as the job's options
        self._found: dict[str, Any] | None = None  # what `inspect` said of it
        self._earlier_case: Path | None = None  # of that exam, perhaps in a batch
        self._choice_option = ""
        self._shown_case: Path | None = None
        self._typing = timer(_TYPING_RESTS_MS, lambda: None, once=True)
        ui = self.ui
        ui.folder.filters = ctk.ctkPathLineEdit.Dirs
        self.on(self._typing, "timeout()", self._choose)
        for widget, signal, action in (
            (ui.source, "activated(int)", self._change_source),
            (ui.studies, "activated(int)", self._choose),
            (ui.cases, "activated(int)", self._choose),
            (ui.volumes, "cellChanged(int,int)", self._forget),
        ):
            self.on(widget, signal, partial(self._turn_to_another_exam, action))
        self.on_path(ui.folder, partial(self._turn_to_another_exam, self._wait_for_typing))
        self.on(ui.bValues, "textEdited(QString)", lambda _: self._wait_for_typing())
        self.on(ui.useVolumes, "clicked()", lambda: self._inspect(exam=self._sources.exam_of_volumes()))
        self.on(ui.choice, "activated(int)", self._choose_within)
        self.on(ui.run, "clicked()", self._run)
        self.on(ui.openCase, "clicked()", lambda: session.open(self._sources.case() or self._case_folder()))
        self._sources.fill()

    def enter(self) -> None:
        self._sources.fill()

    def show(self) -> None:
        ui, session = self.ui, self.session
        case = session.viewer.reading.case.folder if session.viewer else None
        if case != self._shown_case:
            self._shown_case, ui.section.collapsed = case, case is not None
            application.close_suggestions()
        error = session.message and session.message.error
        if isinstance(error, JobError) and error.choices and not self._choice_option:
            self._offer("study", ["Choose a study", *error.choices], 0)
        ui.choice.setVisible(bool(self._choice_option))
        ui.contents.setVisible(self._found is not None)
        is_ready = self._found is not None or self._sources.kind == DEMO
        has_case = is_ready and (self._case_folder() / "results.json").is_file()
        ui.run.text = f"{self._verb} again" if has_case else self._verb
        ui.run.enabled = is_ready and not session.task
        saved = self._case_folder() if has_case else self._sources.case()
        ui.openCase.setVisible(saved is not None and saved.resolve() != case)
        ui.openCase.enabled = not session.task
        # Choosing an exam cancels the running job, which a slip of the mouse must not do to a long one.
        ui.chooser.enabled = not session.task or self._is_inspecting

    @property
    def _is_inspecting(self) -> bool:
        task = self.session.task
        return bool(self._exam) and isinstance(task, Worker) and task.command == "inspect"

    def _turn_to_another_exam(self, action: Callable[[], None], *_: object) -> None:
        self._clear_particulars()
        action()

    def _clear_particulars(self) -> None:
        """What was typed for one exam must not serve the next."""
        self.ui.bValues.text = ""

    def _forget(self) -> None:
        self._typing.stop()
        if self._is_inspecting:
            self.session.cancel()
        self._exam, self._found, self._choice_option, self.session.message = {}, None, "", None

    def _wait_for_typing(self) -> None:
        self._forget()
        self._typing.start()

    def _change_source(self) -> None:
        self._sources.fill()
        self._choose()

    def _choose(self) -> None:
        self._forget()
        if case := self._sources.case():
            self.session.open(case)
        elif exam := self._sources.exam():
            self._inspect(exam=exam, b_values=self._sources.b_values())

    def _choose_within(self, index: int) -> None:
        if index:
            earlier = {key: value for key, value in self._exam.items() if key != "acquisition"}
            self._inspect(**earlier | {self._choice_option: index})

    def _inspect(self, **exam: Any) -> None:
        self._exam, self._found = exam, None
        self.session.run("inspect", exam, self._show_found)

    def _show_found(self, found: dict[str, Any]) -> None:
        from wbdwi.formats.cohort import find_case

        self._found, exam = found, self._exam["exam"]
        path = exam if isinstance(exam, Path) else None
        self._earlier_case = find_case(found["fingerprint"], application.cases_folder().resolve(), path)
        self.ui.contents.plainText = describe(found)
        acquisitions = found.get("acquisitions", [])
        if len(acquisitions) > 1:
            chosen = next(each["number"] for each in acquisitions if each["chosen"])
            self._offer("acquisition", ["Choose an acquisition", *(each["label"] for each in acquisitions)], chosen)

    def _offer(self, option: str, labels: list[str], chosen: int) -> None:
        self._choice_option = option
        self.ui.choice.clear()
        self.ui.choice.addItems(labels)
        self.ui.choice.currentIndex = chosen

    def _case_folder(self) -> Path:
        """Named for the images: an exam that is loaded again finds its corrections, and no name is in a path."""
        if self._found is None:
            return application.cases_folder().resolve() / self._demo()[0]
        viewer, fingerprint = self.session.viewer, self._found["fingerprint"]
        if viewer and viewer.reading.provenance["fingerprint"] == fingerprint:
            return viewer.reading.case.folder
        return self._earlier_case or application.cases_folder().resolve() / application.case_name(fingerprint)

    def _run(self) -> None:
        out = self._case_folder()
        options = self._exam | {"out": out} | (self._settings(out) if self._exam else self._demo()[1])
        if self._command != "marrow":
            options.pop("contrast", None)
        self.session.close()  # another patient's numbers must not stand under this exam
        self.session.run(self._command if self._exam else "demo", options, lambda _: self.session.open(out))

    def _demo(self) -> tuple[str, dict[str, Any]]:
        """Its folder's name, and its options."""
        return "demo", {}

    def _settings(self, case: Path) -> dict[str, Any]:
        """A case that is analysed again keeps the settings that it was made with."""
        earlier = json.loads((case / "provenance.json").read_bytes()) if (case / "results.json").is_file() else {}
        if self._command == "marrow":
            return {"model": application.path_setting("MarrowModel")}
        settings = dict(earlier.get("maps", {}).get("settings", {}))
        if self._command == "analyze":
            if rule := earlier.get("analysis", {}).get("lesion_rule"):
                from wbdwi.analysis.lesions import LesionRule

                settings |= LesionRule.from_record(rule).chosen_options()
            settings["model"] = application.path_setting("Model")
        return settings
