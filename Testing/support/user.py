"""A person at the window of Slicer or of the test host: mouse and key events, on widgets that can be seen and used."""

import time
from pathlib import Path

import numpy as np
import qt
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray

Qt, QEvent = qt.Qt, qt.QEvent
_MODIFIERS = {"Ctrl": Qt.ControlModifier, "Shift": Qt.ShiftModifier}
_KEY_NAMES = {"[": "BracketLeft", "]": "BracketRight", "{": "BraceLeft", "}": "BraceRight"}


class User:
    def __init__(self):
        self.window = slicer.util.mainWindow()
        self._answering = None

    def enter(self, module):
        slicer.util.selectModule(module)
        self.module = slicer.util.getModuleWidget(module)
        if hasattr(self.module, "session"):  # one of ours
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
        """By panel and name, such as `Exam.run`. Without a panel, by name alone."""
        *panel, name = path.split(".")
        holder = self.module.parent
        if panel:  # the last, since a reload leaves the earlier ones there, hidden
            holder = holder.findChildren(qt.QWidget, f"{panel[0]}Panel")[-1]
        return holder.findChild(qt.QWidget, name)

    def reach(self, widget):
        widget = self.find(widget) if isinstance(widget, str) else widget
        for parent in reversed(list(_parents(widget))):
            if parent.inherits("ctkCollapsibleButton") and parent.collapsed:
                self.click(parent)
        self.settle()
        for parent in _parents(widget):
            if parent.inherits("QScrollArea"):
                parent.ensureWidgetVisible(widget)
        self.settle()
        assert widget.enabled and not widget.visibleRegion().isEmpty(), f"{widget.objectName} is out of reach"
        return widget

    def sees(self, path):
        """A widget's text, or nothing if it is not shown."""
        widget = self.find(path)
        return (widget.property("text") or widget.property("plainText") or "") if widget.visible else ""

    def click(self, widget):
        self._click(self.reach(widget), (8, 8))

    def click_row(self, path, row):
        table = self.reach(path)
        table.scrollToItem(table.item(row, 0))
        centre = table.visualItemRect(table.item(row, 0)).center()
        self._click(table.viewport(), (centre.x(), centre.y()))

    def choose(self, path, text):
        box = self.reach(path)
        row = next((row for row in range(box.count) if text in box.itemText(row)), None)
        assert row is not None, f"{path} does not offer {text}"
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(row, 0))
        _send_key(box.view(), "Return")
        self.settle()

    def type(self, path, text):
        """Into a line, a path box, or the number beside a slider, in the place of what is there."""
        line = self.paste(path, text)
        _send_key(line, "Return")
        self._leave(line)

    def paste(self, path, text):
        """Without Return."""
        line = self._line(path)
        line.selectAll()
        _send(line, qt.QKeyEvent(QEvent.KeyPress, Qt.Key_unknown, Qt.NoModifier, str(text)))
        return line

    def backspace_through(self, path):
        line = self._line(path)
        for key in ("End", *["Backspace"] * len(line.text)):
            _send_key(line, key)
        self._leave(line)

    def press(self, keys, over=None):
        """With no box being typed in; `over` names the view that has the keyboard."""
        qt.QApplication.setActiveWindow(self.window)
        target = self.view(over).VTKWidget() if over else self.window
        target.setFocus()
        _send_key(target, keys)
        self.settle()

    def answer(self, *answers):
        """Be ready for the next dialogs, with a button's words or a folder. Returns a list that gets their texts."""
        asked, self._answering = [], qt.QTimer()

        def give():
            if dialog := qt.QApplication.activeModalWidget():
                answer = answers[len(asked)]
                asked.append(dialog.property("text") or dialog.windowTitle)
                if len(asked) == len(answers):
                    self._answering.stop()
                if isinstance(answer, Path):
                    dialog.findChild(qt.QLineEdit, "fileNameEdit").text = str(answer)
                    dialog.accept()
                else:
                    next(each for each in dialog.buttons() if answer in each.text.replace("&", "")).click()

        self._answering.connect("timeout()", give)
        self._answering.start(10)
        return asked

    def stop_answering(self):
        self._answering = self._answering and self._answering.stop()

    def view(self, name):
        return slicer.app.layoutManager().sliceWidget(name).sliceView()

    def slice_logic(self, name):
        return slicer.app.layoutManager().sliceWidget(name).sliceLogic()

    def pixel(self, name, position_mm):
        """Where an LPS position shows in a view, from its top left."""
        to_ras = slicer.util.arrayFromVTKMatrix(self.slice_logic(name).GetSliceNode().GetXYToRAS())
        x, y = np.rint(np.linalg.solve(to_ras, [*np.multiply(position_mm, (-1, -1, 1)), 1])[:2]).astype(int)
        return int(x), int(self.view(name).height - 1 - y)

    def pixels(self, name):
        """What a view shows, with rows from the top."""
        self.view(name).forceRender()
        window, pixels = self.view(name).renderWindow(), vtkUnsignedCharArray()
        width, height = window.GetSize()
        window.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        return vtk_to_numpy(pixels).reshape(height, width, 3)[::-1].astype(int)

    def colour_at(self, name, position_mm):
        x, y = self.pixel(name, position_mm)
        return self.pixels(name)[y, x]

    def drag(self, name, pixels):
        """One pixel makes a click."""
        target = self.view(name).VTKWidget()
        _send_mouse(target, QEvent.MouseMove, pixels[0], is_down=False)
        _send_mouse(target, QEvent.MouseButtonPress, pixels[0])
        for pixel in pixels[1:]:
            _send_mouse(target, QEvent.MouseMove, pixel)
        _send_mouse(target, QEvent.MouseButtonRelease, pixels[-1], is_down=False)
        self.settle()

    def click_at(self, name, position_mm):
        self.drag(name, [self.pixel(name, position_mm)])

    def double_click_at(self, name, position_mm):
        target, pixel = self.view(name).VTKWidget(), self.pixel(name, position_mm)
        self.drag(name, [pixel])
        _send_mouse(target, QEvent.MouseButtonDblClick, pixel)
        _send_mouse(target, QEvent.MouseButtonRelease, pixel, is_down=False)
        self.settle()

    def scroll(self, name, notches):
        point, turn = qt.QPointF(50, 50), qt.QPoint(0, 120 if notches > 0 else -120)
        for _ in range(abs(notches)):
            event = qt.QWheelEvent(point, point, turn, turn, Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False)
            _send(self.view(name).VTKWidget(), event)
        self.settle()

    def settle(self):
        for _ in range(8):  # timers, and each level of the layouts, take a turn
            slicer.app.processEvents()

    def wait_for(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain. The module says: {self.session.message}"
            slicer.app.processEvents()
            time.sleep(0.002)
        self.settle()

    def wait(self):
        self.wait_for(lambda: not self.session.task)

    def screenshot(self, path):
        self.settle()
        self.window.grab().save(str(path))

    def _click(self, widget, pixel):
        _send_mouse(widget, QEvent.MouseButtonPress, pixel)
        _send_mouse(widget, QEvent.MouseButtonRelease, pixel, is_down=False)
        self.settle()

    def _leave(self, line):
        """As a click elsewhere does. A path box then offers no more suggestions."""
        if popup := qt.QApplication.activePopupWidget():
            popup.hide()
        _send(line, qt.QFocusEvent(QEvent.FocusOut, Qt.MouseFocusReason))
        self.settle()

    def _line(self, path):
        widget = self.reach(path)
        return widget.findChild(qt.QLineEdit) or widget


def _parents(widget):
    while widget := widget.parentWidget():
        yield widget


def _send(widget, event):
    qt.QApplication.sendEvent(widget, event)


def _send_mouse(widget, kind, pixel, *, is_down=True):
    point, button = qt.QPointF(*map(float, pixel)), Qt.NoButton if kind == QEvent.MouseMove else Qt.LeftButton
    _send(widget, qt.QMouseEvent(kind, point, point, button, Qt.LeftButton if is_down else Qt.NoButton, Qt.NoModifier))


def _send_key(widget, keys):
    """Such as `N`, `Delete` or `Shift+M`."""
    *held, key = keys.split("+")
    modifiers = Qt.NoModifier
    for name in held:
        modifiers |= _MODIFIERS[name]
    code, text = getattr(Qt, f"Key_{_KEY_NAMES.get(key, key)}"), key.lower() if len(key) == 1 and not held else ""
    for kind in (QEvent.KeyPress, QEvent.KeyRelease):
        _send(widget, qt.QKeyEvent(kind, code, modifiers, text))
