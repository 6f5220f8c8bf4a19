import json
import shutil

import numpy as np

from support.scene import AXIAL, distance_from_slice_mm, middle_mm


def test_comparing_with_a_saved_case_and_assigning_a_category(user, case, analysed_folder, tmp_path):
    baseline = shutil.copytree(analysed_folder, tmp_path / "WBDWI" / "baseline")
    user.load(case)
    user.click("FollowUp.compare")
    assert "No baseline is chosen" in user.sees("Status.message")

    removed = user.viewer.lesions[0]
    user.click_row("Results.lesions", 0)
    user.press("Delete")
    user.choose("FollowUp.cases", "Simulated")
    assert user.find("FollowUp.folder").currentPath == str(baseline)
    user.click("FollowUp.compare")
    user.wait()
    assert user.sees("FollowUp.suggestion") == "Suggestion: no change"
    assert "same exam" in user.sees("FollowUp.warnings")
    assert user.find("FollowUp.lesions").item(0, 1).text() == "gone (mask only)"
    user.click_row("FollowUp.lesions", 1)
    assert distance_from_slice_mm(user, AXIAL, middle_mm(user.viewer.lesions[0])) < 1
    user.click_row("FollowUp.lesions", 0)
    assert distance_from_slice_mm(user, AXIAL, removed.grid.to_patient(np.mean(removed.positions, axis=1))) < 5

    user.click_row("FollowUp.regions", 4)
    user.choose("FollowUp.category", "2: response likely")
    user.click("FollowUp.assign")
    user.wait()
    assert user.find("FollowUp.regions").item(4, 4).text() == "2"
    (stored,) = json.loads((case / "assessments.json").read_bytes())["assessments"]
    assert (stored["region"], stored["category"]) == ("pelvis", 2)

    user.press("Z")
    assert user.sees("FollowUp.suggestion") == ""

    user.click("FollowUp.compare")
    user.wait()
    assert user.sees("FollowUp.suggestion")
    shutil.copy(case / "auto" / "lesions.seg.nrrd", baseline / "edited")
    user.wait_for(lambda: not user.sees("FollowUp.suggestion"), seconds=20)
