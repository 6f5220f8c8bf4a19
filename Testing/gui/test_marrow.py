"""Uncertainty Segmentation, by mouse and keyboard."""

import shutil

import numpy as np
import pytest
import slicer

from support.dixon import DIXON_PROTOCOL, DIXON_SUBJECT
from support.processes import wbdwi_command
from support.scene import AXIAL, MIP, middle_mm, saved
from wbdwi.formats.images import write_volume


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A folder with exam/ and its case/, which has a skeleton and marrow."""
    folder = tmp_path_factory.mktemp("dixon")
    options = [
        text
        for name, value in (DIXON_PROTOCOL | DIXON_SUBJECT).items()
        for text in (f"--{name.replace('_', '-')}", *np.atleast_1d(value))
    ]
    wbdwi_command("simulate", "--out", folder, "--dixon", "--format=nifti", *options)
    for command in ("analyze", "marrow"):
        wbdwi_command(command, folder / "exam", "--out", folder / "case")
    return folder


@pytest.fixture
def reviewer(user, both, tmp_path):
    user.enter("UncertaintySeg")
    user.choose("Subject.subject", "Marrow")
    user.load(shutil.copytree(both / "case", tmp_path / "case"))
    return user


def marrow_ml():
    masks, image = slicer.util.getNode("WBDWI masks"), slicer.util.getNode("WBDWI Dixon")
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(masks, "marrow", image)
    return np.count_nonzero(voxels) * np.prod(image.GetSpacing()) / 1000


def verdicts(user, count):
    return [user.find("Uncertainty.regions").item(row, 4).text() for row in range(count)]


def is_yellow(colour):
    return min(colour[:2]) > colour[2] + 40


def test_queue_decisions_are_saved_undone_and_outlast_a_new_run(reviewer, both):
    case, regions = reviewer.viewer.reading.case.folder, reviewer.viewer.mip.unsure_regions
    before, mask = saved(case), reviewer.viewer.reading.draft.masks["marrow"]
    reviewer.press("L")
    assert "No uncertain region is chosen" in reviewer.sees("Status.message")
    reviewer.press("N")
    reviewer.press("L")
    assert marrow_ml() == pytest.approx((mask - regions[0]).volume_ml) != pytest.approx(mask.volume_ml)
    assert reviewer.viewer.point in regions[1].indices
    reviewer.click("Uncertainty.acceptRegion")
    assert marrow_ml() == pytest.approx((mask - regions[0]).volume_ml)
    assert verdicts(reviewer, 3) == ["rejected", "accepted", ""]

    outside = regions[2] - mask
    reviewer.press("E")
    reviewer.viewer.look_at(outside)
    reviewer.click_at(AXIAL, middle_mm(outside))
    reviewer.press("Escape")
    assert verdicts(reviewer, 3) == ["rejected", "accepted", "edited"]
    reviewer.press("Z")
    assert "2 of" in reviewer.sees("Uncertainty.hint")

    after = saved(case)
    assert after["marrow"]["volume_ml"] == pytest.approx(marrow_ml()) and after["marrow"]["volume_interval_ml"]
    assert f"{marrow_ml():.1f} ml" in reviewer.sees("Results.tdv")
    assert after["lesions"] == before["lesions"]
    wbdwi_command("marrow", both / "exam", "--out", case)
    assert saved(case) == after


def test_uncertainty_shows_on_the_slices_and_the_mip(reviewer):
    reviewer.click("Display.marrow")
    reviewer.click_row("Uncertainty.regions", 0)
    reading, region = reviewer.viewer.reading, reviewer.viewer.mip.unsure_regions[0]
    voxel = int(region.indices[region.values(reading.uncertainty()).argmax()])
    point = reading.grid.to_patient(np.unravel_index(voxel, reading.grid.shape))
    reviewer.viewer.look_at(voxel)
    reviewer.viewer.views.point_at(point + np.array([30, 30, 0]))  # the crosshair is yellow too
    assert is_yellow(reviewer.colour_at(AXIAL, point)) and is_yellow(reviewer.colour_at(MIP, middle_mm(region)))
    reviewer.choose("Uncertainty.kind", "Epistemic")
    shown, epistemic = slicer.util.arrayFromVolume(reviewer.viewer.nodes.doubt), reading.uncertainty("epistemic").array
    np.testing.assert_allclose(shown, 255 * epistemic / epistemic.max(), atol=1.01)
    reviewer.click("Display.uncertainty")
    assert not is_yellow(reviewer.colour_at(AXIAL, point))


def test_the_skeleton_has_the_same_queue_and_each_keeps_the_others_corrections(reviewer):
    case = reviewer.viewer.reading.case.folder
    reviewer.press("N")
    reviewer.press("L")
    marrow = saved(case)["marrow"]
    reviewer.choose("Subject.subject", "skeleton")
    reviewer.wait()
    skeleton, region = reviewer.viewer.reading.draft.masks["skeleton"], reviewer.viewer.mip.unsure_regions[0]
    reviewer.click_row("Uncertainty.regions", 0)
    reviewer.click("Uncertainty.rejectRegion")
    assert saved(case)["skeleton"]["volume_ml"] == pytest.approx((skeleton - region).volume_ml)
    assert saved(case)["marrow"] == marrow and marrow["mask"] == "edited"

    reviewer.choose("Subject.subject", "Marrow")
    reviewer.wait()
    assert verdicts(reviewer, 1) == ["rejected"]
    reviewer.enter("WBDWISkeleton")
    reviewer.wait()
    assert reviewer.sees("Results.tdv").startswith("TDV")


def test_scene_that_is_reopened_in_another_module_shows_the_marrow(reviewer, tmp_path):
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    slicer.mrmlScene.Clear(0)
    reviewer.enter("SegmentEditor")
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
    reviewer.wait()
    assert reviewer.viewer.nodes.masks.GetDisplayNode().GetSegmentVisibility("marrow")


def test_audit_leads_to_the_fault_and_changes_nothing(reviewer, tmp_path):
    reading = reviewer.viewer.reading
    labels = reading.draft.masks["marrow"].mask()
    labels.array[20:23, 20:26, 60:66] = True
    write_volume(labels, tmp_path / "labels.nrrd")
    reviewer.type("Audit.labels", tmp_path / "labels.nrrd")
    reviewer.click("Audit.audit")
    reviewer.wait()
    assert "in 1 place," in reviewer.sees("Audit.summary")
    assert labels.array.flat[reviewer.viewer.point] and not reading.draft.corrections
    red, green, blue = reviewer.colour_at(MIP, reading.grid.to_patient((21, 23, 61)))
    assert min(red, blue) > green + 60


def test_real_unnamed_water_image_from_file_to_export(user, real_data, tmp_path):
    user.enter("UncertaintySeg")
    user.load(real_data / "nifti" / "legs-stations" / "station5.nii.gz")
    assert not user.find("Exam.run").enabled
    user.choose("Subject.contrast", "Water")
    user.wait()
    assert "Dixon: water" in user.sees("Exam.contents") and user.sees("Exam.run") == "Find marrow"
    user.click("Exam.run")
    user.wait()
    assert "no marrow fat fraction" in user.sees("Results.warnings")
    user.type("Export.folder", tmp_path / "exports")
    user.click("Export.exportButton")
    user.wait()
    (folder,) = (tmp_path / "exports").iterdir()
    assert saved(folder)["marrow"]["volume_ml"] == pytest.approx(marrow_ml())
    assert (folder / "marrow.seg.nrrd").exists() and (folder / "marrow_uncertainty.nrrd").exists()
    user.enter("WBDWISkeleton")
    assert user.sees("Results.tdv").startswith("Marrow") and not user.find("FollowUp.compare").visible
