"""A person at the host's window: real mouse and key events, on widgets that can be seen and used."""

import time

import numpy as np
import slicer

from host.binding import Qt, QtCore, QtGui, QtTest, QtWidgets
from host.pythonqt import unwrap

QTest = QtTest.QTest


class User:
    def __init__(self, application):
        self.application, self.window = application, application._window

    def enter(self, module):
        self.window.moduleSelector().selectModule(module)
        self.module = slicer.util.getModuleWidget(module)
        self.session = self.module.session
        self.settle()

    @property
    def viewer(self):
        return self.session.viewer

    def load(self, path):
        """Type the path of an exam or case, and wait until it is read or refused."""
        self.type("Exam.folder", path)
        self.wait_for(lambda: self.session.task or self.session.message)
        self.wait()

    def find(self, path):
        """By panel and name, such as `Exam.run`."""
        panel, name = path.split(".")
        return (
            unwrap(self.module.parent).findChild(QtWidgets.QWidget, f"{panel}Panel").findChild(QtWidgets.QWidget, name)
        )

    def reach(self, widget):
        widget = self.find(widget) if isinstance(widget, str) else widget
        self._unfold(widget.parentWidget())
        self.settle()
        self.window.findChild(QtWidgets.QScrollArea).ensureWidgetVisible(widget)
        self.settle()
        assert widget.isEnabled() and not widget.visibleRegion().isEmpty(), f"{widget.objectName()} is out of reach"
        return widget

    def _unfold(self, widget):
        if widget:
            self._unfold(widget.parentWidget())
            if widget.property("collapsed"):
                self.click(widget)

    def sees(self, path):
        """A widget's text, or nothing if it is not shown."""
        widget = self.find(path)
        return (widget.property("text") or widget.property("plainText") or "") if widget.isVisible() else ""

    def click(self, widget):
        QTest.mouseClick(self.reach(widget), Qt.LeftButton, Qt.NoModifier, QtCore.QPoint(8, 8))
        self.settle()

    def click_row(self, path, row):
        table = self.reach(path)
        table.scrollToItem(table.item(row, 0))
        QTest.mouseClick(
            table.viewport(), Qt.LeftButton, Qt.NoModifier, table.visualItemRect(table.item(row, 0)).center()
        )
        self.settle()

    def choose(self, path, text):
        box = self.reach(path)
        box.showPopup()
        row = box.findText(text, Qt.MatchContains)
        assert row >= 0, f"{path} does not offer {text}"
        box.view().setCurrentIndex(box.model().index(row, 0))
        QTest.keyClick(box.view(), Qt.Key_Return)
        self.window.activateWindow()
        self.settle()

    def type(self, path, text):
        """Into a line, a path box, or the number beside a slider."""
        widget = self.reach(path)
        line = widget.findChild(QtWidgets.QLineEdit) or widget
        line.selectAll()
        self.application.clipboard().setText(str(text))
        line.paste()
        QTest.keyClick(line, Qt.Key_Return)
        self.settle()

    def press(self, keys):
        self.window.setFocus()
        QTest.keySequence(self.window, QtGui.QKeySequence(keys))
        self.settle()

    def answer(self, *buttons):
        """Be ready to click these in the next message boxes. Returns a list that gets their texts."""
        asked, self._waiting = [], QtCore.QTimer()

        def click():
            if box := self.application.activeModalWidget():
                asked.append(box.text())
                box.button(getattr(type(box), buttons[len(asked) - 1])).click()
                if len(asked) == len(buttons):
                    self._waiting.stop()

        self._waiting.timeout.connect(click)
        self._waiting.start(10)
        return asked

    def view(self, name):
        return self.application.layoutManager().sliceWidget(name).sliceView()

    def pixel(self, name, position_mm):
        """Where an LPS position shows in a view, from its top left."""
        view = self.view(name)
        to_ras = slicer.util.arrayFromVTKMatrix(view._logic.GetSliceNode().GetXYToRAS())
        x, y = np.rint(np.linalg.solve(to_ras, [*np.multiply(position_mm, (-1, -1, 1)), 1])[:2]).astype(int)
        return int(x), int(view.height() - 1 - y)

    def colour_at(self, name, position_mm):
        x, y = self.pixel(name, position_mm)
        return self.view(name)._pixels()[y, x].astype(int)

    def drag(self, name, pixels):
        """One pixel makes a click."""
        kinds = [QtCore.QEvent.MouseButtonPress, *[QtCore.QEvent.MouseMove] * (len(pixels) - 1)]
        for kind, pixel in zip([*kinds, QtCore.QEvent.MouseButtonRelease], [*pixels, pixels[-1]], strict=True):
            point = QtCore.QPointF(*pixel)
            event = QtGui.QMouseEvent(kind, point, point, Qt.LeftButton, Qt.LeftButton, Qt.NoModifier)
            self.application.sendEvent(self.view(name), event)
        self.settle()

    def click_at(self, name, position_mm):
        self.drag(name, [self.pixel(name, position_mm)])

    def scroll(self, name, notches):
        point, turn = QtCore.QPointF(50, 50), QtCore.QPoint(0, 120 if notches > 0 else -120)
        for _ in range(abs(notches)):
            event = QtGui.QWheelEvent(point, point, turn, turn, Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False)
            self.application.sendEvent(self.view(name), event)
        self.settle()

    def settle(self):
        for _ in range(8):  # timers, and each level of the layouts, take a turn
            self.application.processEvents()

    def wait_for(self, condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain. The module says: {self.session.message}"
            self.application.processEvents()
            time.sleep(0.002)
        self.settle()

    def wait(self):
        self.wait_for(lambda: not self.session.task)

    def screenshot(self, path):
        self.settle()
        self.window.grab().save(str(path))
