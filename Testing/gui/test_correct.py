import numpy as np
import pytest
import slicer

from support.scene import AXIAL, MIP, middle_mm, saved, segment, segment_ml, shown_tdv_ml


def assert_all_agree(user, case):
    user.wait_for(lambda: saved(case)["lesions"]["tdv_ml"] == pytest.approx(segment_ml("lesions")), seconds=5)
    assert shown_tdv_ml(user) == pytest.approx(segment_ml("lesions"), abs=0.051)


def holds(lesion):
    return segment("lesions").take(lesion.indices).mean()


@pytest.mark.parametrize("view", [MIP, AXIAL])
def test_one_click_removes_a_lesion_and_one_adds_it_again(reader, case, view):
    lesion, start_ml = reader.viewer.lesions[0], segment_ml("lesions")
    reader.click("Correct.remove")
    reader.click_at(view, middle_mm(lesion))
    assert segment_ml("lesions") == pytest.approx(start_ml - lesion.volume_ml)
    assert_all_agree(reader, case)
    reader.click("Correct.add")
    reader.click_at(view, middle_mm(lesion))
    assert holds(lesion) > 0.7
    assert segment_ml("lesions") == pytest.approx(start_ml, abs=0.35 * lesion.volume_ml)
    assert_all_agree(reader, case)


def test_click_beside_any_lesion_changes_nothing_and_says_so(reader):
    before = segment("lesions")
    reader.press("D")
    reader.drag(MIP, [(20, 200)])
    assert "no lesion" in reader.sees("Status.message")
    assert (segment("lesions") == before).all()


def test_cut_on_the_mip_takes_every_depth_within_the_outline_only(reader, case):
    before, grid = segment("lesions"), reader.viewer.reading.grid
    slice_ = int(np.median(np.argwhere(before)[:, 0]))
    _, y = reader.pixel(MIP, grid.to_patient((slice_ - 0.5, 0, 0)))
    reader.press("C")
    reader.drag(MIP, [(1, y), (1, 1), (reader.view(MIP).width - 2, 1), (reader.view(MIP).width - 2, y)])
    assert not segment("lesions")[slice_ + 1 :].any()
    assert (segment("lesions")[: slice_ - 1] == before[: slice_ - 1]).all()
    assert_all_agree(reader, case)


def test_sliders_stay_live_and_keep_every_edit(reader, case):
    removed, painted_at = reader.viewer.lesions[0], middle_mm(reader.viewer.lesions[0]) + np.array((60, 0, 0))
    reader.press("Delete")
    before = segment("lesions")
    reader.press("1")
    reader.click_at(AXIAL, painted_at)
    painted, start_ml = segment("lesions") & ~before, segment_ml("lesions")
    assert painted.any()

    volumes_ml = []
    for slider, value in (("lesion", 1.5), ("lesion", 7), ("skeleton", 0.85)):
        reader.type(f"Correct.{slider}Threshold", value)
        assert holds(removed) == 0 and segment("lesions")[painted].all()
        assert_all_agree(reader, case)
        volumes_ml.append(segment_ml("lesions"))
    assert volumes_ml[0] >= start_ml > volumes_ml[1] >= volumes_ml[2]


def test_undo_and_redo_go_through_all_kinds_of_edit(reader, case):
    states = [segment("lesions")]
    reader.press("2")
    for edit in (
        lambda: reader.click_at(AXIAL, middle_mm(reader.viewer.lesions[0])),
        lambda: reader.type("Correct.lesionThreshold", 6),
        lambda: (reader.click_row("Results.lesions", 1), reader.press("Delete")),
        lambda: reader.click("Correct.reset"),
    ):
        edit()
        assert (segment("lesions") != states[-1]).any()
        states.append(segment("lesions"))
    assert (states[-1] == states[0]).all()
    for state in states[-2::-1]:
        reader.click("Correct.undo")
        assert (segment("lesions") == state).all()
    for state in states[1:4]:
        reader.press("Y")
        assert (segment("lesions") == state).all()
    assert_all_agree(reader, case)


def test_painting_a_lesion_takes_no_bone_away(reader):
    skeleton = segment("skeleton")
    reader.press("Delete")
    reader.press("1")
    reader.click_at(AXIAL, reader.viewer.reading.grid.to_patient(np.unravel_index(reader.viewer.point, skeleton.shape)))
    assert segment("lesions").flat[reader.viewer.point]
    assert (segment("skeleton") == skeleton).all()


def test_deleted_segment_comes_back_with_its_terminology(reader):
    before, segmentation = segment("lesions"), slicer.util.getNode("WBDWI masks").GetSegmentation()
    segmentation.RemoveSegment("lesions")
    reader.settle()
    assert (segment("lesions") == before).all()
    assert "SCT^108369006^Neoplasm" in segmentation.GetSegment("lesions").GetTerminology()
