"""The modules among Slicer's own editor, keys, layouts and questions."""

import shutil

import numpy as np
import pytest
import slicer

from support.log import take_errors
from support.processes import MODULE_FOLDERS, host_command
from support.scene import ADC, AXIAL, CORONAL, MIP, add_volume, middle_mm, saved, segment, segment_ml
from wbdwi.formats.segmentations import terminology

LABELLED = {MIP: ("MIP", "WBDWI MIP"), AXIAL: ("DWI", "WBDWI high b"), ADC: ("ADC", "WBDWI ADC")}
LABELLED[CORONAL] = ("Cor", "WBDWI high b")
SLICERS_KEYS = ["R", "B", "F", "G", "T", "V", "[", "]", "{", "}", "Left", "Right", "Up", "Down", "X"]
READING_LAYOUT, FOUR_UP = 7391, slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView


def in_views(user):
    """Each view's label, and the name of the volume that it shows."""
    logics = {name: user.slice_logic(name) for name in LABELLED}
    volumes = {name: each.GetBackgroundLayer().GetVolumeNode() for name, each in logics.items()}
    return {
        name: (logics[name].GetSliceNode().GetLayoutLabel(), volume and volume.GetName())
        for name, volume in volumes.items()
    }


def test_views_keep_their_images_in_a_reopened_scene(reader, tmp_path):
    assert in_views(reader) == LABELLED
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    for is_closed_first in (True, False):
        if is_closed_first:
            slicer.mrmlScene.Clear(0)
        assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
        reader.wait()
        assert in_views(reader) == LABELLED and slicer.app.layoutManager().layout == READING_LAYOUT


def test_views_keep_their_images_when_other_volumes_come_and_go(user, case):
    earlier = add_volume("earlier")
    user.load(case)
    slicer.mrmlScene.RemoveNode(earlier)
    slicer.util.setSliceViewerLayers(background=add_volume("later"), foreground=add_volume("over it"))
    user.settle()
    assert in_views(user) == LABELLED
    assert not any(user.slice_logic(name).GetForegroundLayer().GetVolumeNode() for name in LABELLED)


def test_corner_text_names_what_is_shown(reader):
    reader.choose("Display.image", "vcDWI")
    assert in_views(reader)[AXIAL] == ("DWI", "WBDWI vcDWI")


@pytest.mark.parametrize("module", ["WBDWISkeleton", "WBDWIAtlas", "UncertaintySeg"])
def test_slicers_keys_change_neither_a_mask_nor_a_views_image(reader, module):
    reader.enter(module)
    reader.press("N")
    draft, shown = reader.viewer.reading.draft, in_views(reader)
    for key in SLICERS_KEYS:
        reader.press(key, over=AXIAL)
        assert reader.viewer.reading.draft is draft and in_views(reader) == shown, key
        assert not reader.session.message, key


def test_outlines_that_slicers_key_has_faded_come_back(reader):
    display = reader.viewer.nodes.masks.GetDisplayNode()
    reader.press("G", over=AXIAL)
    assert display.GetOpacity() == 0
    reader.press("H")
    assert display.GetOpacity() == 1 and display.GetSegmentVisibility("lesions")


def test_double_click_with_a_tool_removes_one_lesion_and_maximises_nothing(reader):
    count = len(reader.viewer.lesions)
    reader.press("D")
    reader.double_click_at(AXIAL, middle_mm(reader.viewer.lesions[0]))
    assert len(reader.viewer.lesions) == count - 1 and not reader.session.message
    assert not slicer.app.layoutManager().layoutLogic().GetLayoutNode().GetNumberOfMaximizedViewNodes()


def paint_in_slicers_editor(user, position_mm, segment_id=None):
    if segment_id:
        user.module.editor.setCurrentSegmentID(segment_id)
    user.module.editor.setActiveEffectByName("Paint")
    user.click_at(AXIAL, position_mm)


def test_stroke_in_slicers_editor_takes_nothing_from_the_other_mask(reader, case):
    lesions, skeleton, on_a_lesion = segment("lesions"), segment("skeleton"), middle_mm(reader.viewer.lesions[0])
    reader.enter("SegmentEditor")
    assert in_views(reader) == LABELLED
    paint_in_slicers_editor(reader, on_a_lesion + np.array([60, 0, 0]))
    assert (segment("lesions") > lesions).any() and (segment("skeleton") == skeleton).all()
    lesions = segment("lesions")
    paint_in_slicers_editor(reader, on_a_lesion, "skeleton")
    assert (segment("lesions") == lesions).all()
    assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(segment_ml("lesions"))
    reader.enter("WBDWISkeleton")
    assert in_views(reader) == LABELLED


def test_slicers_editor_has_its_own_mode_again_after_the_case(reader):
    reader.enter("SegmentEditor")
    parameters = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert parameters.GetOverwriteMode() == parameters.OverwriteNone
    reader.module.editor.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    reader.settle()
    assert parameters.GetOverwriteMode() == parameters.OverwriteAllSegments


def test_undo_and_redo_of_slicers_editor_go_through_all_its_strokes(reader, case):
    start, volumes_ml = middle_mm(reader.viewer.lesions[0]), [segment_ml("lesions")]
    reader.enter("SegmentEditor")
    for shift_mm in (50, -50, 90):
        paint_in_slicers_editor(reader, start + np.array([shift_mm, 0, 0]))
        volumes_ml.append(segment_ml("lesions"))
    assert len(set(volumes_ml)) == 4
    for key, place in (("Z", 2), ("Z", 1), ("Z", 0), ("Y", 1), ("Y", 2), ("Y", 3)):
        reader.press(key)
        assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(volumes_ml[place])


def test_undo_of_slicers_editor_spares_a_correction_made_since(reader):
    reader.enter("SegmentEditor")
    paint_in_slicers_editor(reader, middle_mm(reader.viewer.lesions[0]) + np.array([60, 0, 0]))
    reader.enter("WBDWISkeleton")
    reader.click_row("Results.lesions", 1)
    reader.press("Delete")
    corrected = segment("lesions")
    reader.enter("SegmentEditor")
    for key in "ZYZZ":
        reader.press(key)
        assert (segment("lesions") == corrected).all()


def test_next_case_opens_without_an_error_after_the_brush(reader, case, tmp_path):
    reader.press("1")
    reader.load(shutil.copytree(case, tmp_path / "next"))
    assert reader.viewer.reading.case.folder.name == "next" and not take_errors()


def test_emptied_path_box_empties_its_setting(user, tmp_path):
    user.type("Settings.model", tmp_path)
    user.backspace_through("Settings.model")
    assert not slicer.app.userSettings().value("WBDWI/Model")
    assert not user.find("Settings.model").currentPath


def test_path_boxs_suggestions_go_when_its_case_opens(user, case):
    user.paste("Exam.folder", case)
    user.wait_for(lambda: user.viewer, seconds=120)
    assert not slicer.app.activePopupWidget()


def test_queue_starts_at_the_top_in_the_next_case(reader, case, tmp_path):
    reader.enter("UncertaintySeg")
    for _ in range(3):
        reader.press("N")
    reader.load(shutil.copytree(case, tmp_path / "next"))
    reader.press("N")
    assert reader.viewer.point in reader.viewer.mip.unsure_regions[0].indices


def test_whole_body_stays_in_each_view_when_the_window_narrows(reader):
    grid, size = reader.viewer.reading.grid, reader.window.size
    reader.window.resize(size.width() - 400, size.height())
    reader.wait_for(lambda: reader.window.width < size.width(), seconds=20)
    sides_mm = grid.to_patient([(0, 0, 0), (0, 0, grid.shape[2] - 1)])
    is_in_view = [0 <= reader.pixel(name, mm)[0] <= reader.view(name).width for name in LABELLED for mm in sides_mm]
    reader.window.resize(size)
    assert all(is_in_view)


def test_data_probe_makes_room_and_comes_back(user):
    probe = slicer.util.findChild(user.window, "DataProbeCollapsibleWidget")
    assert probe.collapsed
    user.enter("SegmentEditor")
    assert not probe.collapsed


def test_closing_the_scene_asks_only_about_what_is_not_saved(reader, case, tmp_path):
    reader.press("Delete")
    reader.press("Ctrl+E")
    reader.wait()
    asked = reader.answer("Cancel")
    reader.press("Ctrl+W")
    assert not asked and not reader.viewer
    reader.click("Exam.openCase")
    reader.wait()
    add_volume("the reader's own")
    reader.press("Ctrl+W")
    assert "modified" in asked[0] and reader.viewer
    assert not reader.viewer.nodes.masks.GetHideFromEditors()


def test_closed_case_hands_the_views_back(user, case):
    slicer.app.layoutManager().setLayout(FOUR_UP)
    user.load(case)
    slicer.mrmlScene.RemoveNode(user.viewer.nodes.adc)
    user.wait_for(lambda: not user.viewer, seconds=20)
    assert slicer.app.layoutManager().layout == FOUR_UP
    assert set(in_views(user).values()) == {(f"W{number}", None) for number in (1, 2, 3, 4)}


LEAVE = """
import sys, slicer
from support.user import User
user = User()
user.enter("WBDWISkeleton")
user.load(sys.argv[1])
user.press("Delete")
asked, settings = user.answer("Cancel"), slicer.app.userSettings()
settings.setValue("MainWindow/DontConfirmExit", 1024)
slicer.app.connect("aboutToQuit()", lambda: print("next start:", settings.value("MainWindow/layout"), flush=True))
if not user.window.close():
    slicer.util.exit(1)
"""


def test_slicer_closes_without_a_question_and_starts_next_in_a_layout_that_it_knows(case, tmp_path):
    (tmp_path / "leave.py").write_text(LEAVE)
    left = host_command("--additional-module-paths", *MODULE_FOLDERS, "--python-script", tmp_path / "leave.py", case)
    assert left.returncode == 0, left.stderr
    assert "next start:" in left.stdout and str(READING_LAYOUT) not in left.stdout


def test_slicer_starts_without_its_own_modules_and_without_an_error_of_ours(tmp_path):
    (tmp_path / "leave.py").write_text("import slicer\nslicer.util.exit(0)")
    options = ("--no-main-window", "--disable-builtin-modules", "--additional-module-paths", *MODULE_FOLDERS)
    left = host_command(*options, "--python-script", tmp_path / "leave.py")
    assert left.returncode == 0 and "Traceback" not in left.stderr


def test_marrows_code_is_in_a_terminology(user):
    entry = slicer.vtkSlicerTerminologyEntry()
    assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(terminology("marrow"), entry)
    assert entry.GetTypeObject().GetCodeMeaning() == "Bone marrow"
