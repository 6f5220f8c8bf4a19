"""The pattern, the lesions' places, and the findings that are not in TDV."""

import shutil
import subprocess

import numpy as np
import pytest
import slicer

from support.processes import WORKER_PYTHON, host_environment
from support.scene import AXIAL, distance_from_slice_mm, saved, segment_ml, shown_tdv_ml


@pytest.fixture(scope="module")
def figure_case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figure")
    subprocess.run([WORKER_PYTHON, "-m", "support.stick_figure", folder], env=host_environment(), check=True)
    return folder / "case"


@pytest.fixture
def case(figure_case, tmp_path):
    return shutil.copytree(figure_case, tmp_path / "case")


def column(user, path, place):
    table = user.find(path)
    return [table.item(row, place).text() for row in range(table.rowCount)]


def test_results_name_the_pattern_and_each_place(reader):
    assert reader.sees("Results.pattern").startswith("Pattern: focal on diffuse")
    assert "3 focal lesions" in reader.sees("Results.more")
    assert column(reader, "Results.lesions", 0) == ["1", "2", "3", "Diffuse"]
    assert column(reader, "Results.lesions", 4) == ["Right rib, paramedullary", "Left hip bone", "L3", "Pelvis"]


def test_delete_removes_a_regions_diffuse_disease_and_leaves_the_focus_in_it(reader, case):
    focal_ml = saved(case)["lesions"]["focal_ml"]
    reader.click_row("Results.lesions", 3)
    reader.press("Delete")
    assert segment_ml("lesions") == pytest.approx(focal_ml)
    assert reader.sees("Results.pattern").startswith("Pattern: focal ·")


def test_a_click_shows_a_candidate_another_counts_it_and_undo_takes_it_back(reader, case):
    before = saved(case)
    assert column(reader, "Candidates.candidates", 0) == ["Node, left", "Organ, right", "T6"]
    assert not reader.find("Candidates.addToTdv").enabled
    reader.click_row("Candidates.candidates", 2)
    candidate = before["candidates"][2]
    centre_mm = np.array([candidate[key] for key in ("l_mm", "p_mm", "s_mm")])
    assert distance_from_slice_mm(reader, AXIAL, centre_mm) < 3
    assert candidate["reason"] in reader.sees("Candidates.why")
    reader.click("Candidates.addToTdv")
    expected_ml = before["lesions"]["tdv_ml"] + candidate["volume_ml"]
    assert (segment_ml("lesions"), saved(case)["lesions"]["tdv_ml"]) == pytest.approx((expected_ml, expected_ml))
    assert shown_tdv_ml(reader) == pytest.approx(expected_ml, abs=0.051)
    assert "T6" in column(reader, "Results.lesions", 4) and "T6" not in column(reader, "Candidates.candidates", 0)
    reader.press("Z")
    assert saved(case) == before and "T6" in column(reader, "Candidates.candidates", 0)


def test_dismissing_takes_a_node_out_of_its_volume_and_at_last_the_list_away(reader, case):
    tdv_ml = segment_ml("lesions")
    assert "Nodes" in reader.sees("Results.pattern")
    for _ in range(3):
        reader.press("J")
        reader.click("Candidates.dismiss")
    assert "Nodes" not in reader.sees("Results.pattern")
    assert not reader.find("Candidates.candidates").visible
    assert (saved(case)["candidates"], saved(case)["nodes"]["count"], segment_ml("lesions")) == ([], 0, tdv_ml)


def test_exported_tables_keep_their_words(reader):
    reader.press("Ctrl+E")
    reader.wait()
    tables = [each.GetTable() for each in slicer.util.getNodesByClass("vtkMRMLTableNode")]
    for name, first in (("bone", "rib"), ("pattern", "focal on diffuse")):
        assert [each.GetColumnByName(name).GetValue(0) for each in tables if each.GetColumnByName(name)] == [first]
