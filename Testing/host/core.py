"""Slicer's real scene and module logics, set up as the application sets them up."""

import os
import sys

if sys.platform == "linux":
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")  # needs no display

import slicer
import vtk

from host.log import note

MODULE_LOGICS = {
    "Colors": slicer.vtkMRMLColorLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
    "Terminologies": slicer.vtkSlicerTerminologiesModuleLogic,
}


def start_core(temporary_folder):
    """Sets `slicer.mrmlScene`, and returns the application logic."""
    slicer.mrmlScene = scene = slicer.vtkMRMLScene()
    scene.AddNewNodeByClass("vtkMRMLCrosshairNode").SetCrosshairName("default")
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(temporary_folder / "cache"))
    transfers.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)

    logic = slicer.vtkSlicerApplicationLogic()
    logic.SetMRMLScene(scene)
    logic.SetTemporaryPath(str(temporary_folder))
    logic.SetSliceLogics(vtk.vtkCollection())
    module_logics = {name: kind() for name, kind in MODULE_LOGICS.items()}
    vtk.vtkObject.GlobalWarningDisplayOff()  # slicer-core lacks the files of Slicer's own terminologies
    for name, each in module_logics.items():
        each.SetMRMLApplicationLogic(logic)
        each.SetMRMLScene(scene)
        logic.SetModuleLogic(name, each)
    vtk.vtkObject.GlobalWarningDisplayOn()
    _watch_vtk_errors()
    logic.SetColorLogic(module_logics["Colors"])
    module_logics["Colors"].AddDefaultColorNodes()

    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    factory.SetMRMLApplicationLogic(logic)
    for manager in ("vtkMRMLCrosshairDisplayableManager", "vtkMRMLSegmentationsDisplayableManager2D"):
        factory.RegisterDisplayableManager(manager)
    return logic, module_logics


def _watch_vtk_errors():
    @vtk.calldata_type(vtk.VTK_STRING)
    def on_error(_window, _event, text):
        note(text)

    vtk.vtkOutputWindow.GetInstance().AddObserver("ErrorEvent", on_error)
