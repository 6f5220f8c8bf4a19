"""Pattern, places and candidates, from the analysis to the files and through a reader's corrections."""

import csv
import json
import shutil
from unittest.mock import patch

import numpy as np
import pydicom
import pytest

import wbdwi
from support.dixon import DIXON_PROTOCOL
from support.stick_figure import GRID, LEFT, StickFigure, ball, centre_of, patient, voxels
from wbdwi.cli import summaries
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.workflows.maps import MapSettings
from wbdwi.workflows.reading import Reading
from wbdwi.workflows.scans import Scan


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return patient().analyse(tmp_path_factory.mktemp("figure"))


@pytest.fixture
def reading(found, tmp_path):
    shutil.copytree(found.case.parent, tmp_path, dirs_exist_ok=True)
    return Reading(tmp_path / "case")


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def saved(reading):
    reading.save()
    return json.loads((reading.case.folder / "results.json").read_bytes())


def test_lesions_and_diffuse_volumes_add_up_to_tdv_which_is_the_mask(found):
    rows, figures = table(found.case / "lesions.csv"), found.content["lesions"]
    assert [(row["kind"], row["bone"], row["side"]) for row in rows] == [
        ("paramedullary", "rib", "right"),
        ("bone", "hip_bone", "left"),
        ("bone", "L3", "midline"),
    ]
    assert list(rows[0])[-5:] == ["kind", "bone", "side", "long_axis_mm", "short_axis_mm"]
    assert float(rows[0]["long_axis_mm"]) == pytest.approx(40, abs=2)
    assert (found.pattern, figures["count"]) == ("focal on diffuse", 3)
    assert figures["focal_ml"] == pytest.approx(sum(row.volume_ml for row in found.lesions))
    diffuse = {each["name"]: each["diffuse_ml"] for each in found.content["regions"] if each["diffuse_ml"]}
    assert diffuse == {"pelvis": figures["diffuse_ml"]}
    assert figures["focal_ml"] + figures["diffuse_ml"] == pytest.approx(found.tdv_ml)
    mask = Case(found.case).read_automatic_mask("lesions", GRID)
    assert (mask.array == (patient().outputs["lesions"] >= 0.5)).all()
    assert Voxels.of(mask).volume_ml == pytest.approx(found.tdv_ml)


def test_candidates_are_in_the_results_a_table_the_report_and_the_summary(found):
    rows, report = table(found.case / "candidates.csv"), found.report.read_text(encoding="utf-8")
    assert [(row["reason_code"], row["kind"], row["bone"]) for row in rows] == [
        ("node", "node", ""),
        ("viscus", "viscus", ""),
        ("equivocal", "bone", "T6"),
    ]
    assert [each["reason"] for each in found.content["candidates"]] == [row["reason"] for row in rows]
    node_ml = voxels(ball((40, -20, -100), 24)).volume_ml
    assert found.content["nodes"] == {"count": 1, "volume_ml": pytest.approx(node_ml)}
    for text in ("focal on diffuse", "Right rib, paramedullary", "Node, left", *(row["reason"] for row in rows)):
        assert text in report
    printed = summaries.results(found)
    assert "Pattern:    focal on diffuse" in printed and f"Nodes:      {node_ml:.1f} ml" in printed


def test_stats_gives_what_the_analysis_gave(found, reading):
    assert wbdwi.stats(reading.case.folder).content == found.content


def test_exports_carry_the_pattern(found, reading, tmp_path):
    wbdwi.export(reading.case.folder, tmp_path / "out", dicom=tmp_path / "dicom")
    (row,) = table(tmp_path / "out" / "summary.csv")
    assert row["pattern"] == "focal on diffuse"
    assert float(row["nodes_ml"]) == pytest.approx(found.content["nodes"]["volume_ml"], abs=1e-3)
    assert len(table(tmp_path / "out" / "candidates.csv")) == 3
    segmented = pydicom.dcmread(tmp_path / "dicom" / "lesions.dcm").pixel_array
    assert segmented.sum() * GRID.voxel_ml == pytest.approx(found.tdv_ml)
    comments = [each.value for each in pydicom.dcmread(tmp_path / "dicom" / "measurements.dcm").iterall()]
    assert sum(str(each).startswith("Pattern: focal on diffuse. Focal lesions: 3") for each in comments) == 1


def test_candidate_goes_into_tdv_and_comes_back_with_undo(found, reading):
    candidate = reading.draft.inventory.candidates[-1].voxels
    reading.accept(candidate)
    content = saved(reading)
    assert content["lesions"]["tdv_ml"] == pytest.approx(found.tdv_ml + candidate.volume_ml)
    assert [each["kind"] for each in content["candidates"]] == ["node", "viscus"]
    assert table(reading.case.folder / "lesions.csv")[-1]["bone"] == "T6"
    reading.undo()
    assert saved(reading) == found.content


def test_node_that_is_put_into_tdv_counts_once_and_is_declared(found, reading):
    reading.accept(reading.draft.inventory.candidates[0].voxels)
    content = saved(reading)
    assert content["lesions"]["tdv_ml"] == pytest.approx(found.tdv_ml + found.content["nodes"]["volume_ml"])
    assert content["nodes"] == {"count": 0, "volume_ml": 0}
    assert "soft-tissue-in-tdv" in [each["code"] for each in content["warnings"]]
    assert [row["kind"] for row in table(reading.case.folder / "lesions.csv")].count("node") == 1


def test_dismissed_node_stays_dismissed_in_a_new_analysis(found, reading, tmp_path):
    reading.remove_lesion(reading.draft.inventory.candidates[0].voxels)
    for content in (saved(reading), patient().analyse(tmp_path).content):
        assert content["nodes"]["count"] == 0 and len(content["candidates"]) == 2
        assert content["lesions"]["tdv_ml"] == found.tdv_ml


def test_slider_brings_in_a_close_call_and_comes_back_to_the_mask(reading):
    start = reading.draft
    reading.set_threshold("lesions", 2.2)
    assert (len(reading.draft.lesions), len(reading.draft.inventory.candidates)) == (4, 2)
    reading.set_threshold("lesions", 6)
    assert (reading.draft.inventory.pattern, reading.draft.lesions) == ("focal", start.lesions)
    reading.set_threshold("lesions", 3)
    assert reading.draft == start


def test_removing_a_focus_leaves_the_diffuse_disease_and_the_other_way_round(reading):
    start = reading.draft.inventory
    reading.remove_lesion(start.disease.focal[1])
    assert reading.draft.inventory.disease.diffuse == start.disease.diffuse
    reading.undo()
    reading.remove_lesion(start.pieces[-1])
    assert reading.draft.lesions == start.disease.focal
    assert saved(reading)["lesions"]["pattern"] == "focal"


def test_ghosts_warning_goes_when_the_reader_counts_it(tmp_path):
    figure = StickFigure()
    figure.put(ball((110, 40, -100), 40), organs=1)
    figure.put(ball((0, 40, -100), 40), lesions=0.9)
    assert "ghost-excluded" in [notice.code for notice in figure.analyse(tmp_path).warnings]
    reading = Reading(tmp_path / "case")
    reading.accept(reading.draft.inventory.candidates[0].voxels)
    assert "ghost-excluded" not in [each["code"] for each in saved(reading)["warnings"]]


def test_report_of_diffuse_disease_alone_does_not_say_that_nothing_was_found(tmp_path):
    figure = StickFigure()
    figure.put(figure.bone("hip_bone"), lesions=1, diffuse=1)
    found = figure.analyse(tmp_path)
    assert "No lesion was found" not in found.report.read_text(encoding="utf-8")
    assert "all diffuse" in summaries.results(found)


def test_comparison_numbers_the_focal_lesions_as_each_case_does(found, tmp_path):
    later = patient()
    later.put(later.bone("hip_bone") & (LEFT < 0), times_muscle=5, lesions=0.9, diffuse=1)
    later.put(ball(centre_of("T10"), 18), lesions=1)
    content = wbdwi.compare(found.case, later.analyse(tmp_path).case, tmp_path / "comparison")
    listed = [(each["diffuse"], each["baseline_numbers"], each["follow_up_numbers"]) for each in content["lesions"]]
    assert listed == [(True, [], []), (False, [1], [1]), (False, [2], [2]), (False, [], [3]), (False, [3], [4])]
    assert content["suggestion"] == "progression"
    assert "<th>Diffuse</th>" in (tmp_path / "comparison" / "comparison.html").read_text(encoding="utf-8")


def test_fat_fraction_reaches_the_network_from_an_exam_and_from_its_case(tmp_path):
    protocol = wbdwi.Protocol(**DIXON_PROTOCOL | {"stations": 1}, dixon=True)
    wbdwi.simulate(tmp_path, protocol=protocol, file_format="nifti", lesions=0)
    with patch.object(Segmenter, "predict", autospec=True, side_effect=Segmenter.predict) as predict:
        case = Case(wbdwi.analyze(tmp_path / "exam", tmp_path / "case").case)
        Scan.read(case.folder, MapSettings()).seen_by(Segmenter(BUNDLED_SKELETON_MODEL))
    assert predict.call_count == 2
    for call in predict.call_args_list:
        np.testing.assert_array_equal(call.args[3].array, case.read_map("fat_fraction").array)
