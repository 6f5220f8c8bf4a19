"""The state that the three modules share: the open case, the running job, and what to tell the reader."""

from __future__ import annotations

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer

from wbdwi.core.errors import InputError
from wbdwi.core.failures import EXPECTED, explain
from wbdwi_slicer import application, layout, packages
from wbdwi_slicer.closing import ClosingWatch
from wbdwi_slicer.scene.stored import stored_cases, stored_subject
from wbdwi_slicer.scene.tables import exported_tables
from wbdwi_slicer.tasks import Background, Task, Worker
from wbdwi_slicer.unsaved import save_or_ask

if TYPE_CHECKING:
    from wbdwi.workflows.reading import Reading
    from wbdwi_slicer.viewer.mip import Mip
    from wbdwi_slicer.viewer.viewer import Viewer

_SLIDER_RESTS_MS = 300
WATCH_MS = 2000  # how often to look for what other programs have written


class UnsavedError(InputError):
    """Corrections are on screen, and not in the case."""


@dataclass(frozen=True)
class Message:
    text: str
    error: Exception | None = None


def timer(milliseconds: int, action: Callable[[], object], *, once: bool = False) -> Any:
    made = qt.QTimer()
    made.setInterval(milliseconds)
    made.setSingleShot(once)
    made.connect("timeout()", action)
    return made


class Session:
    def __init__(self) -> None:
        self.viewer: Viewer | None = None
        self.task: Task | None = None
        self.message: Message | None = None
        self.listeners: list[Callable[[], None]] = []
        self.subject = "skeleton"  # or marrow: what to show of a case that has both
        self.before_opening: Callable[[], None] | None = None  # for whatever else has the views
        self._then: Callable[[Any], object] = print
        self._written: Path | None = None
        self._polling = timer(0, self._poll)
        self._saving = timer(_SLIDER_RESTS_MS, self.save, once=True)
        self._watching = timer(WATCH_MS, self._keep_in_step)
        scene = slicer.mrmlScene
        scene.AddObserver(scene.StartCloseEvent, lambda *_: self.finish())
        scene.AddObserver(scene.EndImportEvent, lambda *_: self.reopen_stored_case())
        application.on_quit(self._wind_up)  # Slicer has unloaded its modules by then, so the scene is left alone
        application.on_quit(layout.leave_out_of_next_start)
        application.load_terminology()
        layout.register()
        self._closing = ClosingWatch(self._saved_nodes)

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """An exception in a Qt slot reaches nobody, so each action shows its own."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, EXPECTED):
                logging.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            self.message = Message("\n".join(explain(error)), error)
        self.changed()

    def run(self, command: str, options: dict[str, Any], then: Callable[[Any], object]) -> None:
        """Start a `wbdwi` job. `then` gets its outcome."""
        if not packages.is_ready():
            self.set_up(partial(self.run, command, options, then))
            return
        with self.reporting():
            self._make_way()
            self._start(Worker(command, options), then)
            self._written = options.get("case", options.get("out"))

    def set_up(self, go_on: Callable[[], object] = lambda: None) -> None:
        """Ask, and then set up the packages that jobs need."""

        def finish(summary: str) -> None:
            go_on()
            self.message = self.message or Message(summary)

        with self.reporting():
            self._make_way()
            self._start(packages.set_up(), finish)

    def load(self, step: str, function: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """Start a function that only reads files. `then` gets what it returns."""
        with self.reporting():
            self._make_way()
            self._start(Background(step, function), then)

    def open(self, folder: Path) -> None:
        with self.reporting():
            self._make_way()
            self.close()
            layout.show()
            self.load("Opening the case", partial(_read_case, folder, self.subject), self._show)

    def turn_to(self, subject: str) -> None:
        """Open the case again if it has that subject and shows the other."""
        self.subject = subject
        if self.viewer and not self.task:
            from wbdwi.workflows.marrow_reading import subject_of

            reading = self.viewer.reading
            if subject_of(reading.provenance, subject) != reading.subject:
                self.open(reading.case.folder)

    def reopen_stored_case(self) -> None:
        """A saved scene is a view of a case, so the case is opened in its place."""
        shown = self.viewer.nodes.owned if self.viewer else []
        if folders := stored_cases(besides=shown):
            if folders[-1].is_dir():
                self.subject = stored_subject(besides=shown)
                self.open(folders[-1])
            else:
                for name in () if self.viewer else layout.VIEWS:
                    layout.release_view(name)
                self.message = Message(
                    "This scene's case folder is not on this computer. Its images and masks are in the scene; "
                    "to go on correcting them, copy the case here and open it."
                )
                self.changed()

    def edit(self, change: Callable[[Reading], object], *, sliding: bool = False) -> None:
        """Change the masks, show them, and save them: at once, or when the slider comes to rest."""
        if self.viewer is None:
            return
        with self.reporting():
            self.message = None
            try:
                if self.task:
                    raise InputError("The masks cannot be changed while a job runs.", "Wait for it, or cancel it.")
                self.viewer.take_drawing()
                self.viewer.change(change)
            finally:
                self.viewer.show_masks()
        if sliding:
            self._saving.start()
        elif self.message is None:
            self.viewer.render_now()
            self.save()

    def take_drawing(self) -> None:
        """Count what was drawn in the scene. While a job runs, it waits there."""
        if self.viewer and not self.task:
            self.edit(lambda _: None)

    def save(self) -> None:
        with self.reporting():
            self._save()

    def cancel(self) -> None:
        task, self.task = self.task, None
        if task:
            self._polling.stop()
            task.stop()
            self.message = Message("Cancelled.")
            if self._written:
                from wbdwi.formats.case import Case

                Case(Path(self._written)).clear_up()
            self.changed()

    def close(self) -> None:
        """Raises, and stays open, if the last edit cannot be saved."""
        self._save()
        self._drop_viewer()

    def finish(self) -> None:
        """The scene is closing, which cannot be refused."""
        self._wind_up()
        self._drop_viewer()
        layout.hand_back()

    def wait(self) -> None:
        """For scripts: until the job and what follows from it are done. Raises what went wrong."""
        while self.task:
            application.process_events()
            time.sleep(0.005)
        if self.message and self.message.error:
            raise self.message.error

    def _save(self) -> None:
        self._saving.stop()
        if self.viewer is None:
            return
        if not self.task:
            self.viewer.take_drawing()
        try:
            self.viewer.reading.save()
        except (OSError, InputError) as error:
            remedy = "They are saved as soon as the case can be written. To save them elsewhere, close the scene."
            raise UnsavedError(f"Your corrections are NOT saved. {explain(error)[0]}", remedy) from error
        if self.message and isinstance(self.message.error, UnsavedError):
            self.message = None

    def _saved_nodes(self) -> list[Any]:
        """Those that hold nothing but what is in the case's folder or an export."""
        is_saved = self.viewer and self.viewer.reading.is_saved
        return [*exported_tables(), *(self.viewer.nodes.as_in_the_case() if self.viewer and is_saved else ())]

    def _keep_in_step(self) -> None:
        """Save what could not be saved before, and show what another program has written to the case."""
        if self.viewer is None or self.task or self._saving.active:
            return
        reading = self.viewer.reading
        if self.viewer.nodes.is_drawn_on or not reading.is_saved:
            self.save()
        elif reading.is_outdated:
            self.open(reading.case.folder)
            self.message = self.message or Message("The case was changed outside this window, and is shown anew.")

    def _wind_up(self) -> None:
        self.cancel()
        self._watching.stop()
        self.message = None
        if self.viewer:
            with self.reporting():
                self.viewer.take_drawing()
                reading = self.viewer.reading
                name = f"{application.case_name(reading.provenance['fingerprint'])}-edited"
                save_or_ask("corrections", reading.save, reading.save_masks_in, name)

    def _drop_viewer(self) -> None:
        viewer, self.viewer = self.viewer, None
        self._watching.stop()
        self.changed()  # first, so that the Segment Editor lets go of the nodes
        if viewer:
            with slicer.util.RenderBlocker():
                viewer.close()

    def _make_way(self) -> None:
        self.cancel()
        self.message, self._written = None, None
        self._save()

    def _start(self, task: Task, then: Callable[[Any], object]) -> None:
        self.task, self._then = task, then
        self._polling.start(task.poll_ms)

    def _poll(self) -> None:
        if task := self.task:
            before = task.progress
            if task.is_done():
                self.task = None
                self._polling.stop()
                with self.reporting():
                    self._then(task.outcome())
                self._keep_in_step()
            elif task.progress != before:
                self.changed()

    def _show(self, loaded: tuple[Reading, Mip]) -> None:
        from wbdwi_slicer.viewer.viewer import Viewer

        if self.before_opening:
            self.before_opening()
        with slicer.util.RenderBlocker():  # or Slicer would draw half-built nodes, and log an error for each
            self.viewer = Viewer(*loaded, self)
            kept = self.viewer.nodes.replace_stored()
        self._watching.start()
        if kept:
            self.message = Message(
                f"The scene's masks differ from the case's, which are shown. The scene's are kept, hidden, as “{kept}”."
            )


def _read_case(folder: Path, subject: str) -> tuple[Reading, Mip]:
    # Imported here, off the main thread: SciPy and SimpleITK take a while.
    from wbdwi.workflows.marrow_reading import open_reading
    from wbdwi_slicer.viewer.mip import Mip

    reading = open_reading(folder.resolve(), subject)
    return reading, Mip(reading)


@cache
def shared_session() -> Session:
    """One for all modules, so that no two of them hold different masks for one case."""
    return Session()
