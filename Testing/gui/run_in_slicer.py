"""For `Slicer --python-script`, with the modules loaded: runs pytest there, with the arguments after `--`."""

import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import slicer

from wbdwi_slicer import headless


def run_tests():
    # The test tools are borrowed from the host's environment, and come after all that Slicer has.
    sys.path.append(str(Path(os.environ["WBDWI_HOST_PYTHON"]).parents[1] / "lib" / "python3.12" / "site-packages"))
    import pytest

    # The tests start other Pythons, which Slicer's PYTHONHOME would break.
    outside = slicer.util.startupEnvironment() | {"WBDWI_SLICER": slicer.app.launcherExecutableFilePath}
    os.environ.clear()
    os.environ.update(outside)
    slicer.util.mainWindow().resize(1500, 1000)
    sys.excepthook = lambda *exception: logging.error("Exception", exc_info=exception)  # pytest holds stderr
    with redirect_stdout(sys.__stdout__):  # Slicer's own is no file
        return int(pytest.main([each for each in sys.argv[1:] if each != "--"]))


headless.run_and_leave(run_tests)
