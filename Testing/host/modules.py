"""Loading scripted modules."""

import sys
from importlib import import_module

import slicer

from host.binding import QtCore, QtGui, QtWidgets, plain_property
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
        self._description = getattr(import_module(file.stem), file.stem)(wrap(self))

    def widgetRepresentation(self):
        if self._widget is None:
            self._widget = qSlicerScriptedLoadableModuleWidget(self._file.stem)
        return self._widget


class qSlicerScriptedLoadableModuleWidget(QtWidgets.QWidget):
    isEntered = QtCore.Property(bool, lambda self: self._is_entered)

    def __init__(self, module):
        super().__init__()
        QtWidgets.QVBoxLayout(self).setSpacing(4)
        self._module, self._is_entered = module, False
        self.reload()

    def reload(self):
        name = f"{self._module}Widget"
        self._scripted = getattr(sys.modules[self._module], name)(wrap(self))
        setattr(slicer.modules, name, self._scripted)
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
