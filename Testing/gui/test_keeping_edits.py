import resource
import shutil
import weakref
from contextlib import contextmanager

import numpy as np
import pytest
import slicer

from support.processes import MODULE_FOLDERS, host_command, wbdwi_command
from support.scene import saved, segment, segment_ml, shown_tdv_ml
from wbdwi.core.atomic import staging_in
from wbdwi.formats.images import write_volume
from wbdwi.workflows.reading import Reading

CRASH = """
import os, sys, slicer
from pathlib import Path
from support.user import User
user = User()
user.enter("WBDWISkeleton")
user.load(sys.argv[1])
user.press("Delete")
Path(sys.argv[0]).with_name("seen").write_text(user.sees("Results.tdv"))
os.abort()
"""


def save_bundle(path):
    assert slicer.mrmlScene.WriteToMRB(str(path), None, None)
    slicer.mrmlScene.Clear(0)
    return path


def load_bundle(user, path):
    assert slicer.mrmlScene.ReadFromMRB(str(path), False, None)
    user.wait()


def test_edit_survives_a_crash(user, case, tmp_path):
    (tmp_path / "crash.py").write_text(CRASH)
    before_ml = saved(case)["lesions"]["tdv_ml"]
    crashed = host_command("--additional-module-paths", *MODULE_FOLDERS, "--python-script", tmp_path / "crash.py", case)
    user.load(case)
    assert crashed.returncode and user.sees("Results.tdv") == (tmp_path / "seen").read_text()
    assert shown_tdv_ml(user) < before_ml - 1


def test_slider_that_has_just_moved_survives_a_closed_scene(reader, case):
    reader.type("Correct.lesionThreshold", 6)
    tdv_ml = segment_ml("lesions")
    slicer.mrmlScene.Clear(0)
    assert not reader.sees("Results.tdv")
    assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(tdv_ml)


def test_same_case_opens_again_after_a_closed_scene(reader, case):
    tdv = reader.sees("Results.tdv")
    slicer.mrmlScene.Clear(0)
    reader.click("Exam.openCase")
    reader.wait()
    assert reader.sees("Results.tdv") == tdv


def test_saved_scene_reopens_its_case_with_live_sliders(reader, tmp_path):
    removed = reader.viewer.lesions[0]
    reader.press("Delete")
    before = segment("lesions")
    load_bundle(reader, save_bundle(tmp_path / "scene.mrb"))
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    assert (segment("lesions") == before).all()
    reader.type("Correct.lesionThreshold", 2)
    assert not segment("lesions").take(removed.indices).any()


def test_saved_scene_holds_the_masks_without_its_case(reader, case, tmp_path):
    reader.press("Delete")
    before, bundle = segment("lesions"), save_bundle(tmp_path / "scene.mrb")
    shutil.rmtree(case)
    load_bundle(reader, bundle)
    assert "not on this computer" in reader.sees("Status.message")
    assert (segment("lesions") == before).all()


def test_older_scene_does_not_undo_later_edits(reader, case, tmp_path):
    bundle = save_bundle(tmp_path / "scene.mrb")
    load_bundle(reader, bundle)
    reader.press("Delete")
    later = segment("lesions")
    slicer.mrmlScene.Clear(0)
    load_bundle(reader, bundle)
    assert (segment("lesions") == later).all()
    assert slicer.util.getNode("WBDWI masks as saved in the scene")


def test_analysing_again_keeps_the_edits(reader, simulated, case):
    reader.press("Delete")
    before = segment("lesions")
    reader.load(simulated / "exam")
    assert reader.sees("Exam.run") == "Analyse again"
    reader.click("Exam.run")
    reader.wait()
    assert reader.viewer.reading.case.folder == case
    assert (segment("lesions") == before).all()


def test_closed_case_gives_its_memory_back(reader):
    reader.press("1")
    reading = weakref.ref(reader.viewer.reading)
    slicer.mrmlScene.Clear(0)
    reader.settle()
    assert reading() is None


@contextmanager
def full_disk():
    """No file of this process can grow beyond a few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def wait_until_saved(user, case):
    user.wait_for(lambda: not user.sees("Status.message"), seconds=20)
    assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(segment_ml("lesions"))
    assert Reading(case).draft.masks == user.viewer.reading.draft.masks


def test_edit_on_a_full_disk_spares_the_earlier_ones_and_is_saved_once_there_is_room(reader, case):
    reader.press("Delete")
    earlier = reader.viewer.reading.draft.masks
    reader.press("N")
    with full_disk():
        reader.press("Delete")
    assert "NOT saved" in reader.sees("Status.message")
    assert Reading(case).draft.masks == earlier
    wait_until_saved(reader, case)


def test_edit_that_is_undone_while_another_job_holds_the_case_stays_undone(reader, case):
    with staging_in(case):
        reader.press("Delete")
        assert "Another job" in reader.sees("Status.message")
        reader.press("Z")
    wait_until_saved(reader, case)
    assert not list((case / "edited").iterdir())


def test_closing_the_scene_offers_another_folder_for_what_cannot_be_saved(reader, case, tmp_path):
    (case / "edited").rmdir()
    (case / "edited").touch()
    reader.press("Delete")
    masks = reader.viewer.reading.draft.masks
    asked = reader.answer("Retry", "Save", tmp_path)
    slicer.mrmlScene.Clear(0)
    assert len(asked) == 3 and "could not be saved" in asked[0]
    (case / "edited").unlink()
    next(tmp_path.glob("case-*-edited-*")).rename(case / "edited")
    assert Reading(case).draft.masks == masks


def erase_the_lower_half(user):
    voxels, nodes = segment("lesions").astype("uint8"), user.viewer.nodes
    voxels[: len(voxels) // 2] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, nodes.masks, "lesions", nodes.adc)
    return segment_ml("lesions")


def test_what_a_script_draws_counts_in_the_job_that_it_starts_next(reader, case):
    tdv_ml, logic = erase_the_lower_half(reader), slicer.util.getModuleLogic("WBDWISkeleton")
    assert logic.run("stats", case=case)["lesions"]["tdv_ml"] == pytest.approx(tdv_ml)


def test_what_is_drawn_during_a_job_counts_after_it(reader, case):
    reader.session.run("inspect", {"exam": case / "absent"}, print)
    tdv_ml = erase_the_lower_half(reader)
    reader.wait()
    assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(tdv_ml)


def test_undo_and_clear_of_slicers_own_editor_count(reader, case):
    masks, before_ml, history = reader.viewer.nodes.masks, segment_ml("lesions"), slicer.vtkSegmentationHistory()
    history.SetSegmentation(masks.GetSegmentation())
    history.SaveState()
    assert erase_the_lower_half(reader) < before_ml
    reader.settle()
    history.RestorePreviousState()
    reader.settle()
    assert saved(case)["lesions"]["tdv_ml"] == pytest.approx(before_ml)
    slicer.vtkSlicerSegmentationsModuleLogic.ClearSegment(masks, "lesions")
    reader.settle()
    assert shown_tdv_ml(reader) == saved(case)["lesions"]["tdv_ml"] == 0


def test_hardened_transform_is_no_correction(reader):
    before, masks = segment("lesions"), reader.viewer.nodes.masks
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(shift, np.eye(4) + 20 * np.eye(4, k=3))
    masks.SetAndObserveTransformNodeID(shift.GetID())
    reader.settle()
    masks.HardenTransform()
    reader.settle()
    assert (segment("lesions") == before).all() and not reader.viewer.reading.draft.corrections


def test_case_that_is_changed_from_outside_is_shown_anew_and_not_exported_unseen(reader, simulated, case):
    before_ml = shown_tdv_ml(reader)
    wbdwi_command("analyze", simulated / "exam", "--out", case, "--lesion-threshold=7")
    reader.find("Export.exportButton").click()
    assert not reader.session.task and "changed outside" in reader.sees("Status.message")
    reader.wait_for(lambda: "window, and is shown anew" in reader.sees("Status.message"), seconds=20)
    reader.wait()
    assert before_ml > shown_tdv_ml(reader) == pytest.approx(saved(case)["lesions"]["tdv_ml"], abs=0.051)

    lesion = reader.viewer.lesions[1]
    write_volume(lesion.mask(), case / "edited" / "lesions.nrrd")
    reader.wait_for(lambda: reader.sees("Results.more").startswith("1 lesion "), seconds=20)
    assert shown_tdv_ml(reader) == pytest.approx(lesion.volume_ml, abs=0.051)


def test_save_counts_a_mask_that_another_program_has_just_put_there(case):
    reading = Reading(case)
    write_volume(reading.draft.lesions[1].mask(), case / "edited" / "skeleton.nrrd")
    reading.remove_lesion(reading.draft.lesions[0])
    reading.save()
    assert saved(case)["skeleton"]["mask"] == "edited"
