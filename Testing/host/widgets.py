"""The CTK widgets that the panels use, and the loader that puts them into .ui files."""

from pathlib import Path

from host.binding import Qt, QtCore, QtGui, QtUiTools, QtWidgets, forwarded_property, plain_property

_TITLE_PIXELS = 22


def _row(parent, *widgets):
    row = QtWidgets.QHBoxLayout(parent)
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget)
    row.setStretch(0, 1)


class ctkCollapsibleButton(QtWidgets.QAbstractButton):
    contentsCollapsed = QtCore.Signal(bool)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._collapsed = False
        self.setContentsMargins(0, _TITLE_PIXELS, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Minimum, QtWidgets.QSizePolicy.Preferred)
        self.setFocusPolicy(Qt.NoFocus)
        self.clicked.connect(lambda: self._collapse(not self._collapsed))

    def _collapse(self, collapsed):
        if collapsed != self._collapsed:
            self._collapsed = collapsed
            self.setMinimumHeight(_TITLE_PIXELS if collapsed else 0)
            self.setMaximumHeight(_TITLE_PIXELS if collapsed else 16_777_215)
            self.update()
            self.contentsCollapsed.emit(collapsed)

    collapsed = QtCore.Property(bool, lambda self: self._collapsed, _collapse)

    def hitButton(self, point):
        return point.y() < _TITLE_PIXELS

    def sizeHint(self):
        return QtCore.QSize(100, _TITLE_PIXELS)

    def paintEvent(self, _):
        painter, title = QtGui.QPainter(self), QtCore.QRect(0, 0, self.width(), _TITLE_PIXELS)
        painter.fillRect(title, self.palette().button().color().darker(112))
        painter.drawText(title, Qt.AlignVCenter, f"  {'▸' if self._collapsed else '▾'}  {self.text()}")
        painter.end()


class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = QtCore.Signal(float)
    decimals = forwarded_property(int, "_box", "decimals")
    minimum, maximum, singleStep, value = (
        forwarded_property(float, "_box", name) for name in ("minimum", "maximum", "singleStep", "value")
    )
    pageStep = plain_property(float, "page_step", 10.0)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider, self._box = QtWidgets.QSlider(Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self._box.setFixedWidth(64)
        _row(self, self._slider, self._box)
        self._slider.valueChanged.connect(lambda steps: self._box.setValue(steps * self._box.singleStep()))
        self._box.valueChanged.connect(self._follow)

    def showEvent(self, _):
        self._place_handle()

    def _follow(self, _):
        self._place_handle()
        self.valueChanged.emit(self._box.value())

    def _place_handle(self):
        box = self._box
        low, high, now = (round(each / box.singleStep()) for each in (box.minimum(), box.maximum(), box.value()))
        self._slider.blockSignals(True)
        self._slider.setRange(low, high)
        self._slider.setValue(now)
        self._slider.blockSignals(False)


class ctkPathLineEdit(QtWidgets.QWidget):
    Dirs, Files, DontResolveSymlinks = 1, 2, 2
    currentPathChanged = QtCore.Signal(str)
    validInputChanged = QtCore.Signal(bool)
    currentPath = forwarded_property(str, "_line", "text")
    filters = plain_property(int, "filters", Dirs | Files)
    options = plain_property(int, "options", 0)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._line, button = QtWidgets.QLineEdit(), QtWidgets.QToolButton()
        button.setText("…")
        _row(self, self._line, button)
        self._was_valid = False
        self._line.textChanged.connect(self._announce)
        self._line.textEdited.connect(self._suggest)
        self._suggestions = QtWidgets.QCompleter([], self)
        self._suggestions.setWidget(self._line)
        button.clicked.connect(lambda: self.browse())

    def _suggest(self, path):
        """The list stays, even when the box is hidden."""
        self._suggestions.model().setStringList([path] if Path(path).exists() else [])
        self._suggestions.complete()

    def _announce(self, path):
        """An empty path is no valid one, and is not announced as a path."""
        was_valid, self._was_valid = self._was_valid, bool(path)
        if path:
            self.currentPathChanged.emit(path)
        if bool(path) != was_valid:
            self.validInputChanged.emit(bool(path))

    def browse(self):
        dialog = QtWidgets.QFileDialog
        path = dialog.getOpenFileName(self)[0] if self.filters & self.Files else dialog.getExistingDirectory(self)
        self._line.setText(path or self._line.text())


CTK_WIDGETS = (ctkCollapsibleButton, ctkPathLineEdit, ctkSliderWidget)


class UiLoader(QtUiTools.QUiLoader):
    def __init__(self):
        super().__init__()
        for kind in CTK_WIDGETS:
            self.registerCustomWidget(kind)
