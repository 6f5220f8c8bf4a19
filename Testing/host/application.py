"""The application object, and starting the host."""

import os
import sys
import types
from pathlib import Path

from host import core, log, modules, scripted, widgets
from host.binding import QtCore, QtWidgets, plain_property
from host.core import slicer
from host.dicom_database import ctkDICOMDatabase, ctkDICOMIndexer
from host.main_window import qSlicerMainWindow
from host.pythonqt import qt_module, wrap, wrapper_class
from host.segment_editor import qMRMLSegmentEditorWidget
from host.views import qSlicerLayoutManager


class qSlicerCommandOptions(QtCore.QObject):
    runPythonAndExit = plain_property(bool, "exit", False)


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()
    defaultScenePath = plain_property(str, "scenes", "")

    def __init__(self, home):
        super().__init__(["SlicerWBDWI test host"])
        self.setStyle("Fusion")
        self.defaultScenePath = str(home)
        self._settings = QtCore.QSettings(str(home / "settings.ini"), QtCore.QSettings.IniFormat)
        self._environment = QtCore.QProcessEnvironment.systemEnvironment()
        self._options, self._database = qSlicerCommandOptions(), ctkDICOMDatabase()
        self._manager, self._window, self._layout = modules.qSlicerModuleManager(), None, None
        self._logic, logics = core.start_core(home)
        self._manager._modules |= {name: modules.qSlicerAbstractCoreModule(each) for name, each in logics.items()}

    def applicationLogic(self):
        return self._logic

    def commandOptions(self):
        return self._options

    def dicomDatabase(self):
        return self._database

    def errorLogModel(self):
        return log.LOG

    def pauseRender(self):
        if self._layout:
            self._layout.pauseRender()

    def resumeRender(self):
        if self._layout:
            self._layout.resumeRender()

    def layoutManager(self):
        return self._layout

    def moduleManager(self):
        return self._manager

    def startupEnvironment(self):
        return self._environment

    def userSettings(self):
        return self._settings


def start(home, module_folders, *, main_window=True, on_screen=False, builtin_modules=True):
    """Once in a process."""
    if not on_screen:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    log.note_pythons_errors()
    application = qSlicerApplication(home)
    _fill_namespaces(application)
    if main_window:
        application._window = qSlicerMainWindow(application)
        application._layout = qSlicerLayoutManager(application._window, application._logic)
        # Slicer restores its last layout before any extension has started.
        last = application.userSettings().value("MainWindow/layout", slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        application._layout.setLayout(int(last))
    slicer.modules = types.SimpleNamespace(
        **{name.lower(): wrap(module) for name, module in application._manager._modules.items()}
    )
    for folder in (Path(__file__).with_name("slicer_modules"), *module_folders):
        add_modules(application, folder)
    if not builtin_modules:  # those that depend on them have been made, and are not loaded
        application._manager._modules.clear()
        vars(slicer.modules).clear()
    if main_window:
        application._window.show()
        application._window.activateWindow()
    application.startupCompleted.emit()
    application.processEvents()
    return application


def add_modules(application, folder):
    """As in Slicer, every .py file directly in the folder is a module."""
    for file in sorted(folder.glob("*.py")):
        application._manager._modules[file.stem] = module = modules.qSlicerScriptedLoadableModule(file)
        setattr(slicer.modules, file.stem.lower(), wrap(module))
        if application._window:
            application._window.moduleSelector()._offer(file.stem, module)


def _fill_namespaces(application):
    sys.modules["qt"] = qt_module(QUiLoader=widgets.UiLoader)
    sys.modules["ctk"] = ctk = types.ModuleType("ctk")
    vars(ctk).update({kind.__name__: wrapper_class(kind) for kind in (*widgets.CTK_WIDGETS, ctkDICOMIndexer)})
    for kind in (
        qMRMLSegmentEditorWidget,
        modules.qSlicerScriptedLoadableModule,
        modules.qSlicerScriptedLoadableModuleWidget,
    ):
        setattr(slicer, kind.__name__, wrapper_class(kind))
    sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted
    slicer.app, slicer.selfTests = wrap(application), {}
