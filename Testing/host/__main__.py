"""`python -m host`, with those of Slicer's options that the extension's scripts use."""

import argparse
import os
import runpy
import sys
import tempfile
from pathlib import Path

from host.application import start
from host.binding import QtCore
from host.log import LOG

parser = argparse.ArgumentParser(prog="host", allow_abbrev=False)
parser.add_argument("--additional-module-paths", nargs="+", type=Path, default=[])
parser.add_argument("--disable-builtin-modules", action="store_true")
parser.add_argument("--no-main-window", action="store_true")
parser.add_argument("--testing", action="store_true", help="off screen, and with settings that are thrown away")
parser.add_argument("--no-splash", action="store_true")
parser.add_argument("--python-script")
parser.add_argument("arguments", nargs="*")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as temporary:
    on_screen = not (options.testing or options.no_main_window)
    home = Path("wbdwi-demo", "host").resolve() if on_screen else Path(temporary)
    application = start(
        home,
        options.additional_module_paths,
        main_window=not options.no_main_window,
        on_screen=on_screen,
        builtin_modules=not options.disable_builtin_modules,
    )
    if options.python_script:
        sys.argv = [options.python_script, *options.arguments]
        QtCore.QTimer.singleShot(0, lambda: runpy.run_path(options.python_script, run_name="__main__"))
    else:
        application._window.moduleSelector().selectModule(options.additional_module_paths[0].name)
    status = application.exec_()
sys.stdout.flush()
os._exit(
    status or bool(LOG.logEntryCount())
)  # Qt and VTK objects that refer to each other do not survive Python's clean-up
