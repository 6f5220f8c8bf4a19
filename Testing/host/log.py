"""The application's log. Slicer only prints a wrong signal name, an exception in a slot, or a VTK error."""

import logging
import sys

from host.binding import QtGui


class ctkErrorLogModel(QtGui.QStandardItemModel):
    """Its columns are time, thread, level, origin and description. Here it holds errors alone."""

    def logEntryCount(self):
        return self.rowCount()

    def logEntryDescription(self, row):
        return self.item(row, 4).text()


LOG = ctkErrorLogModel()


class _Handler(logging.Handler):
    def emit(self, record):
        note(self.format(record))


def note(text):
    LOG.appendRow([QtGui.QStandardItem(each) for each in ("", "", "Error", "", text)])
    print(text, file=sys.stderr)


def note_pythons_errors():
    logging.getLogger().addHandler(_Handler(logging.ERROR))
    sys.excepthook = lambda *exception: logging.error("Exception", exc_info=exception)
