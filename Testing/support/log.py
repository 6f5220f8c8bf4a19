"""The log of Slicer or of the test host."""

import slicer

_LEVEL_COLUMN = 2


def take_errors():
    """What has been logged as an error since the last call."""
    log = slicer.app.errorLogModel()
    slicer.app.processEvents()  # Slicer's entries wait for that
    levels = [log.index(row, _LEVEL_COLUMN).data() for row in range(log.logEntryCount())]
    errors = [log.logEntryDescription(row) for row, level in enumerate(levels) if level in ("Error", "Critical")]
    log.clear()
    return [text for text in errors if text.strip()]  # Slicer logs a blank line on stderr as an error
