"""Every call that needs the Slicer application rather than its core. Panels use widgets besides."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import qt
import slicer

_PACKAGES = Path(__file__).resolve().parents[1]
RESOURCES = (_PACKAGES if (_PACKAGES / "Resources").is_dir() else _PACKAGES.parent) / "Resources"  # built, or source


def setting(name: str) -> str:
    return str(slicer.app.userSettings().value(f"WBDWI/{name}", ""))


def set_setting(name: str, value: str) -> None:
    slicer.app.userSettings().setValue(f"WBDWI/{name}", value)


def typed_path(text: str) -> Path | None:
    """Windows copies a path with its quotes."""
    text = text.strip().strip('"')
    return Path(text).expanduser() if text else None


def path_setting(name: str) -> Path | None:
    return typed_path(setting(name))


def cases_folder() -> Path:
    return path_setting("Cases") or Path(slicer.app.defaultScenePath, "WBDWI")


def case_name(fingerprint: str) -> str:
    """From the images, so that no path names a patient."""
    return f"case-{fingerprint[:12]}"


def dated(name: str) -> str:
    return f"{name}-{datetime.now():%Y%m%d-%H%M%S}"


def user_data_folder() -> Path:
    """It stays on this computer, and outlasts an upgrade of Slicer."""
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation))


def startup_variables() -> dict[str, str]:
    """The environment variables from before Slicer's launcher added its own."""
    return dict(slicer.util.startupEnvironment())


def confirm(question: str) -> bool:
    box = qt.QMessageBox
    return bool(box.question(main_window(), "SlicerWBDWI", question, box.Ok | box.Cancel, box.Ok) == box.Ok)


def run_self_test(module: str) -> None:
    slicer.selfTests[module]()


def is_loaded(module: str) -> bool:
    """`Slicer script.py` leaves out Slicer's own modules, and then loads none that depends on them."""
    return slicer.app.moduleManager().module(module) is not None


def on_startup(start: Callable[[], object]) -> None:
    slicer.app.connect("startupCompleted()", start)


def on_quit(finish: Callable[[], object]) -> None:
    slicer.app.connect("aboutToQuit()", finish)


def process_events() -> None:
    slicer.app.processEvents()


def leave(status: int) -> None:
    slicer.util.exit(status)


def main_window() -> Any:
    return slicer.util.mainWindow()


def load_ui(name: str) -> tuple[Any, Any]:
    """A panel's widget, and its children by name."""
    widget = slicer.util.loadUI(str(RESOURCES / "UI" / f"{name}.ui"))
    return widget, slicer.util.childWidgetVariables(widget)


def open_with_system(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def has_views() -> bool:
    return slicer.app.layoutManager() is not None


def ways_to_close() -> list[Any]:
    """The window, and the menu and action that close the scene."""
    window = main_window()
    names = ("FileMenu", "FileCloseSceneAction")
    return [window, *(slicer.util.findChild(window, name) for name in names)] if window else []


def collapse_data_probe(collapsed: bool) -> bool:
    """Returns whether it was collapsed before."""
    if not (window := main_window()):
        return collapsed
    section = slicer.util.findChild(window, "DataProbeCollapsibleWidget")
    before, section.collapsed = section.collapsed, collapsed
    return bool(before)


def close_suggestions() -> None:
    """Those of a path box outlast it, and would take every key."""
    popup = qt.QApplication.activePopupWidget()
    if popup and popup.inherits("QListView"):
        popup.hide()


def clear_segment_editor_history(segmentation: Any) -> None:
    """Of Slicer's own Segment Editor module, if it has been opened and is on that node."""
    module = getattr(slicer.modules, "SegmentEditorWidget", None)
    if module and module.editor.segmentationNode() is segmentation:
        module.editor.undoEnabled = True  # which empties the history


def load_terminology() -> None:
    """Slicer's own lists have no code for bone marrow."""
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(RESOURCES / "Terminology" / "Marrow.term.json"))


def slice_view(name: str) -> tuple[Any, Any]:
    """A view's slice logic and its interactor."""
    widget = slicer.app.layoutManager().sliceWidget(name)
    return widget.sliceLogic(), widget.sliceView().interactor()


def render_now(name: str) -> None:
    slicer.app.layoutManager().sliceWidget(name).sliceView().forceRender()


def dicom_studies() -> dict[str, str]:
    """A title for each study in Slicer's database, by its UID."""
    database = slicer.app.dicomDatabase()
    titles = {}
    for patient in database.patients() if database and database.isOpen else ():
        for study in database.studiesForPatient(patient):
            name, date = database.nameForPatient(patient), database.fieldForStudy("StudyDate", study)
            titles[study] = " · ".join(filter(None, [name, date, database.descriptionForStudy(study)]))
    return titles


def dicom_files(study: str) -> list[str]:
    database = slicer.app.dicomDatabase()
    return [file for series in database.seriesForStudy(study) for file in database.filesForSeries(series)]
