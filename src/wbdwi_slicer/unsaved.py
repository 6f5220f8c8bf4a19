"""The last chance for edits that cannot be written where they belong."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt

from wbdwi.core.errors import InputError
from wbdwi.core.failures import explain
from wbdwi_slicer import application


def save_or_ask(what: str, save: Callable[[], None], save_in: Callable[[Path], None], folder_name: str) -> None:
    """Returns once they are saved, in their place or in a new folder, or discarded. With nobody to ask, it raises."""
    box, window, attempt = qt.QMessageBox, application.main_window(), save
    while True:
        try:
            return attempt()
        except (OSError, InputError) as error:
            if window is None:
                raise
            text = f"Your {what} could not be saved. {explain(error)[0]}\n\nTry again, or save them in another folder?"
        answer, attempt = box.warning(window, "SlicerWBDWI", text, box.Retry | box.Save | box.Discard, box.Save), save
        if answer == box.Discard:
            return None
        if answer == box.Save and (chosen := qt.QFileDialog.getExistingDirectory(window, f"Save the {what} in")):
            attempt = partial(save_in, Path(chosen, application.dated(folder_name)))
