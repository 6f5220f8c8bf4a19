"""How Slicer behaves where that has surprised us. These pass in Slicer, so the host has to behave likewise."""

import time

import ctk
import pytest
import qt
import slicer

from support.log import take_errors
from support.scene import add_volume


@pytest.mark.parametrize(
    "code",
    [
        "qt.QLineEdit().text()",
        "qt.QListWidget().count()",
        "qt.QSlider().remembered = 1",
        "qt.QListWidget().count = 2",
        "qt.QLabel(text='a')",
        "qt.Qt.AlignCenter.value",
        "qt.QTimer().singleShot = True",
        "ctk.ctkSliderWidget()._box",
    ],
)
def test_what_pythonqt_refuses_raises(code):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        exec(code, {"qt": qt, "ctk": ctk})


@pytest.mark.parametrize(("signal", "slot"), [("pressed(int)", print), ("clicked()", lambda: [][0])])
def test_what_pythonqt_only_prints_is_noted(signal, slot):
    button = qt.QPushButton()
    button.connect(signal, slot)
    button.click()
    assert take_errors()


def test_emptied_path_box_says_only_that_it_is_no_longer_valid():
    box, said = ctk.ctkPathLineEdit(), []
    box.currentPath = "/"
    box.connect("currentPathChanged(QString)", lambda path: said.append(path))
    box.connect("validInputChanged(bool)", lambda is_valid: said.append(is_valid))
    box.currentPath = ""
    assert said == [False]


def test_path_box_offers_suggestions_in_a_popup_that_outlasts_it(user, tmp_path):
    user.paste("Settings.cases", tmp_path)
    user.wait_for(slicer.app.activePopupWidget, seconds=20)
    user.find("Settings.section").collapsed = True
    user.settle()
    popup = slicer.app.activePopupWidget()
    assert popup.inherits("QListView")
    popup.hide()


@pytest.fixture
def red_and_yellow(user):
    """The layers of two of Slicer's own views, each with a volume of its own."""
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    layers = [user.slice_logic(name).GetSliceCompositeNode() for name in ("Red", "Yellow")]
    add_volume("first")
    for each in layers:
        each.SetBackgroundVolumeID(add_volume(each.GetLayoutName()).GetID())
    user.settle()
    return layers


def test_linked_views_take_each_others_volume_when_an_earlier_one_is_removed(red_and_yellow):
    for each in red_and_yellow:
        each.SetLinkedControl(True)
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("first"))
    shown = {each.GetBackgroundVolumeID() for each in red_and_yellow}
    for each in red_and_yellow:
        each.SetLinkedControl(False)
    assert len(shown) == 1


def test_bracket_key_shows_another_volume(user, red_and_yellow):
    before = red_and_yellow[0].GetBackgroundVolumeID()
    user.press("]", over="Red")
    assert red_and_yellow[0].GetBackgroundVolumeID() != before


def test_segment_editor_overwrites_and_shows_its_source_in_every_view(user, red_and_yellow):
    masks, source = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"), slicer.util.getNode("first")
    masks.CreateDefaultDisplayNodes()
    masks.SetReferenceImageGeometryParameterFromVolumeNode(source)
    user.enter("SegmentEditor")
    parameters = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert parameters.GetOverwriteMode() == parameters.OverwriteAllSegments
    assert {each.GetBackgroundVolumeID() for each in red_and_yellow} == {source.GetID()}


def test_editor_without_a_segmentation_complains_when_its_last_source_volume_goes(user):
    source, _, editor = add_volume("first"), add_volume("second"), slicer.qMRMLSegmentEditorWidget()
    editor.setMRMLScene(slicer.mrmlScene)
    editor.setMRMLSegmentEditorNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))
    editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    editor.setSourceVolumeNode(source)
    editor.setSegmentationNode(None)
    editor.setMRMLSegmentEditorNode(None)
    slicer.mrmlScene.RemoveNode(source)
    assert "need to set segment editor" in take_errors()[0]


def test_overdue_render_happens_at_once_unless_rendering_is_blocked(user, red_and_yellow):
    view, renders = user.view("Red"), []
    tag = view.renderWindow().AddObserver("StartEvent", lambda *_: renders.append(1))

    def renders_of_two_requests():
        view.forceRender()
        renders.clear()
        view.scheduleRender()
        time.sleep(0.1)
        view.scheduleRender()
        return len(renders)

    with slicer.util.RenderBlocker():
        blocked = renders_of_two_requests()
    unblocked = renders_of_two_requests()
    view.renderWindow().RemoveObserver(tag)
    assert blocked == 0 < unblocked
