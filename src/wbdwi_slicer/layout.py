"""The reading layout: taking Slicer's window for it, and handing the window back."""

from xml.etree import ElementTree

import slicer

from wbdwi_slicer import application

LAYOUT_ID = 7391
MIP, AXIAL_DWI, AXIAL_ADC, CORONAL = VIEWS = "WBDWIMip", "WBDWIAxial", "WBDWIAdc", "WBDWICoronal"
_DESCRIPTION = application.RESOURCES / "Layouts" / "Reading.xml"
_EARLIER = "EarlierLayout"  # a setting: the layout that the reading layout took the place of
_LAYOUT_AT_START = "MainWindow/layout"  # Slicer's setting


def register() -> None:
    if application.has_views():
        node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
        if not node.IsLayoutDescription(LAYOUT_ID):
            node.AddLayoutDescription(LAYOUT_ID, _DESCRIPTION.read_text(encoding="utf-8"))


def show() -> None:
    if application.has_views():
        register()
        manager = slicer.app.layoutManager()
        if manager.layout != LAYOUT_ID:
            application.set_setting(_EARLIER, str(manager.layout))
            manager.setLayout(LAYOUT_ID)


def hand_back() -> None:
    """Return to the reader's own layout, unless they have chosen another meanwhile."""
    if application.has_views() and slicer.app.layoutManager().layout == LAYOUT_ID:
        slicer.app.layoutManager().setLayout(_earlier())


def leave_out_of_next_start() -> None:
    """Slicer restores its last layout before an extension can register one, and would start without views."""
    settings = slicer.app.userSettings()
    if str(settings.value(_LAYOUT_AT_START, "")) == str(LAYOUT_ID):
        settings.setValue(_LAYOUT_AT_START, _earlier())


def release_view(name: str) -> None:
    """Make it an ordinary view of Slicer's. Any volume can get there, so its label no longer names one."""
    if node := slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode"):
        label = ElementTree.parse(_DESCRIPTION).findtext(f".//*[@singletontag='{name}']/*[@name='viewlabel']")
        node.SetLayoutLabel(label)
    if layers := slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode"):
        layers.SetLinkedControl(False)
        layers.SetHotLinkedControl(False)
        layers.SetDoPropagateVolumeSelection(True)
        layers.ResetInteractionFlagsModifier()


def _earlier() -> int:
    return int(application.setting(_EARLIER) or slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
