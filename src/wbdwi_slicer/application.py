"""Every call that needs the Slicer application rather than its core. Panels use widgets besides."""

import os
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import qt
import slicer

_PACKAGES = Path(__file__).resolve().parents[1]
RESOURCES = (_PACKAGES if (_PACKAGES / "Resources").is_dir() else _PACKAGES.parent) / "Resources"  # built, or source
LAYOUT_ID = 7391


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


def chosen_python() -> Path | None:
    """A Python that the user, or whoever runs the computer, has provided for the worker."""
    return path_setting("Python") or typed_path(os.environ.get("WBDWI_PYTHON", ""))


def worker_process(module: str, *arguments: str) -> dict[str, Any]:
    """What `subprocess` needs to run one of this extension's own modules, in Slicer's Python or the one that is set."""
    outside = chosen_python()
    environment = slicer.util.startupEnvironment() if outside else dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_PACKAGES), environment.get("PYTHONPATH")]))
    return {"args": [str(outside or sys.executable), "-P", "-m", module, *arguments], "env": environment}


def has_packages(requirements: list[str]) -> bool:
    import slicer.packaging

    return bool(slicer.packaging.pip_check(requirements))


def install_packages(requirements: list[str], constraints: Path, *, ask: bool) -> None:
    """Raises RuntimeError if the user says no, and CalledProcessError if pip fails."""
    import slicer.packaging

    slicer.packaging.pip_ensure(
        requirements, constraints=constraints, prompt_install=ask, requester="SlicerWBDWI", show_progress=ask
    )


def run_self_test(module: str) -> None:
    slicer.selfTests[module]()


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


def register_layout() -> None:
    if has_views():
        node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
        if not node.IsLayoutDescription(LAYOUT_ID):
            node.AddLayoutDescription(LAYOUT_ID, (RESOURCES / "Layouts" / "Reading.xml").read_text(encoding="utf-8"))


def show_layout() -> None:
    if has_views():
        register_layout()
        slicer.app.layoutManager().setLayout(LAYOUT_ID)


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
