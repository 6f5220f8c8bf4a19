"""The main window: one module at a time, Data Probe below it, and Slicer's questions on closing."""

import slicer

from host.binding import Qt, QtCore, QtGui, QtWidgets
from host.widgets import ctkCollapsibleButton

_QAction = getattr(QtGui, "QAction", None) or QtWidgets.QAction
_DATA_PROBE_PIXELS = 130


class qSlicerModuleSelectorToolBar(QtWidgets.QToolBar):
    def __init__(self, manager, panel):
        super().__init__()
        self._manager, self._panel, self._names, self._shown = manager, panel, QtWidgets.QComboBox(), None
        self.addWidget(QtWidgets.QLabel(" Modules: "))
        self.addWidget(self._names)
        self._names.activated.connect(lambda _: self.selectModule(self._names.currentData()))

    def selectModule(self, name):
        module = self._manager.module(name)
        if module is self._shown:
            return
        if before := self._panel.takeWidget():
            before._exit()
        self._shown = module
        self._names.setCurrentIndex(self._names.findData(name))
        if module:
            self._panel.setWidget(module.widgetRepresentation())
            module.widgetRepresentation()._enter()

    def _offer(self, name, module):
        self._names.addItem(module.icon or QtGui.QIcon(), module.title, name)


class qSlicerMainWindow(QtWidgets.QMainWindow):
    def __init__(self, application):
        super().__init__()
        self._application = application
        self.setObjectName("qSlicerMainWindow")
        self.setWindowTitle("SlicerWBDWI test host (not 3D Slicer)")
        panel, probe, side = QtWidgets.QScrollArea(), ctkCollapsibleButton(), QtWidgets.QWidget()
        panel.setWidgetResizable(True)
        probe.setObjectName("DataProbeCollapsibleWidget")
        probe.setText("Data Probe")
        QtWidgets.QVBoxLayout(probe).addSpacing(_DATA_PROBE_PIXELS)
        side.setFixedWidth(440)
        column = QtWidgets.QVBoxLayout(side)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(panel, 1)
        column.addWidget(probe)
        dock = QtWidgets.QDockWidget()
        dock.setTitleBarWidget(QtWidgets.QWidget())
        dock.setWidget(side)
        self.addDockWidget(Qt.LeftDockWidgetArea, dock)
        self._selector = qSlicerModuleSelectorToolBar(application.moduleManager(), panel)
        self.addToolBar(self._selector)

        menu, close = QtWidgets.QMenu("File", self), _QAction("Close Scene", self)
        menu.setObjectName("FileMenu")
        close.setObjectName("FileCloseSceneAction")
        close.setShortcut(QtGui.QKeySequence("Ctrl+W"))
        close.triggered.connect(lambda: self._may_discard("Close scene") and slicer.mrmlScene.Clear(0))
        menu.addAction(close)
        self.menuBar().addMenu(menu)
        self.setCentralWidget(QtWidgets.QStackedWidget())
        self.resize(1500, 900)

    def moduleSelector(self):
        return self._selector

    def closeEvent(self, event):
        event.setAccepted(self._may_discard("Exit"))
        if event.isAccepted():
            self._selector.selectModule("")
            self._application.userSettings().setValue("MainWindow/layout", self._application.layoutManager().layout)
            QtCore.QTimer.singleShot(0, self._application.quit)

    def _may_discard(self, verb):
        scene, kind = slicer.mrmlScene, QtWidgets.QMessageBox
        if not (scene.GetStorableNodesModifiedSinceRead() or scene.GetModifiedSinceRead()):
            return True
        box = kind(kind.Warning, "Save?", "The scene has been modified. Do you want to save it before exit?")
        discard = box.addButton(f"{verb} (discard modifications)", kind.AcceptRole)
        box.addButton("Cancel", kind.RejectRole)
        box.exec_()
        return box.clickedButton() is discard
