"""Loading scripted modules, and the main window that shows one at a time."""

import sys
from importlib import import_module

from host.binding import Qt, QtCore, QtGui, QtWidgets, plain_property
from host.pythonqt import wrap


class qSlicerAbstractCoreModule(QtCore.QObject):
    def __init__(self, logic=None):
        super().__init__()
        self._logic = logic

    def logic(self):
        return self._logic


class qSlicerScriptedLoadableModule(qSlicerAbstractCoreModule):
    title = plain_property(str, "title", "")
    helpText = plain_property(str, "help", "")
    acknowledgementText = plain_property(str, "acknowledgement", "")
    categories = plain_property("QStringList", "categories", [])
    contributors = plain_property("QStringList", "contributors", [])
    dependencies = plain_property("QStringList", "dependencies", [])
    icon = plain_property(QtGui.QIcon, "icon", None)
    path = QtCore.Property(str, lambda self: str(self._file))

    def __init__(self, file):
        super().__init__()
        self._file, self._widget = file, None
        sys.path.insert(0, str(file.parent))
        self._code = import_module(file.stem)
        self._description = getattr(self._code, file.stem)(wrap(self))

    def widgetRepresentation(self):
        if self._widget is None:
            self._widget = qSlicerScriptedLoadableModuleWidget(getattr(self._code, f"{self._file.stem}Widget"))
        return self._widget


class qSlicerScriptedLoadableModuleWidget(QtWidgets.QWidget):
    isEntered = QtCore.Property(bool, lambda self: self._is_entered)

    def __init__(self, widget_class):
        super().__init__()
        QtWidgets.QVBoxLayout(self).setSpacing(4)
        self._widget_class, self._is_entered = widget_class, False
        self.reload()

    def reload(self):
        self._scripted = self._widget_class(wrap(self))
        self._scripted.setup()

    def _enter(self):
        self._is_entered = True
        self._scripted.enter()

    def _exit(self):
        self._is_entered = False
        self._scripted.exit()

    def self(self):
        return self._scripted


class qSlicerModuleManager(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._modules = {}

    def module(self, name):
        return self._modules.get(name)


class qSlicerModuleSelectorToolBar(QtWidgets.QToolBar):
    def __init__(self, manager, panel):
        super().__init__()
        self._manager, self._panel, self._names = manager, panel, QtWidgets.QComboBox()
        self.addWidget(QtWidgets.QLabel(" Modules: "))
        self.addWidget(self._names)
        self._names.activated.connect(lambda _: self.selectModule(self._names.currentData()))

    def selectModule(self, name):
        if before := self._panel.takeWidget():
            before._exit()
        module = self._manager.module(name)
        self._names.setCurrentIndex(self._names.findData(name))
        self._panel.setWidget(module.widgetRepresentation())
        module.widgetRepresentation()._enter()

    def _offer(self, name, module):
        self._names.addItem(module.icon, module.title, name)


class qSlicerMainWindow(QtWidgets.QMainWindow):
    def __init__(self, manager):
        super().__init__()
        self.setObjectName("qSlicerMainWindow")
        self.setWindowTitle("SlicerWBDWI test host (not 3D Slicer)")
        panel, dock = QtWidgets.QScrollArea(), QtWidgets.QDockWidget()
        panel.setWidgetResizable(True)
        panel.setFixedWidth(440)
        dock.setTitleBarWidget(QtWidgets.QWidget())
        dock.setWidget(panel)
        self.addDockWidget(Qt.LeftDockWidgetArea, dock)
        self._selector = qSlicerModuleSelectorToolBar(manager, panel)
        self.addToolBar(self._selector)
        self.setCentralWidget(QtWidgets.QWidget())
        self.resize(1500, 900)

    def moduleSelector(self):
        return self._selector
