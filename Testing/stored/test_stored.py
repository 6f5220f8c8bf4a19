"""What a release wrote opens whole. Each zip has a small simulated exam, its corrected case, and an untrained model."""

import json
import shutil
from pathlib import Path

import pytest

import wbdwi
from support.exams import snapshot
from wbdwi.formats.case import Case
from wbdwi.models.inference import Segmenter
from wbdwi.workflows.reading import Reading


@pytest.fixture(params=["0.1.0"])
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    return tmp_path


def test_case_gives_the_numbers_it_had(stored):
    before = json.loads((stored / "case" / "results.json").read_bytes())
    now = wbdwi.export(stored / "case", stored / "export").content
    assert before["lesions"]["tdv_ml"] > 0
    for name in ("skeleton", "lesions"):
        assert {key: now[name][key] for key in before[name]} == before[name]


def test_cases_lesion_slider_comes_back_to_its_mask(stored):
    reading = Reading(stored / "case")
    lesions = reading.draft.masks["lesions"]
    reading.set_threshold("lesions", 6)
    assert len(reading.draft.masks["lesions"]) < len(lesions)
    reading.set_threshold("lesions", 3)
    assert reading.draft.masks["lesions"] == lesions


def test_model_analyses_into_the_case_and_leaves_its_correction(stored):
    edits = snapshot(stored / "case" / "edited")
    results = wbdwi.analyze(stored / "exam", stored / "case", model=stored / "model")
    assert results.content["skeleton"]["mask"] == "edited"
    assert snapshot(stored / "case" / "edited") == edits


def test_model_of_format_2_says_what_it_said(stored):
    shutil.unpack_archive(Path(__file__).with_name("model-2.zip"), stored)
    case, model = Case(stored / "case"), stored / "model-2"
    said = Segmenter(model).predict(case.read_map("adc"), case.read_map("s0"))
    for name, means in json.loads((model / "mean_probability_of_each_slice.json").read_bytes()).items():
        assert said.probability(name).array.mean(axis=(1, 2)) == pytest.approx(means, abs=0.005)
    assert wbdwi.analyze(stored / "exam", stored / "new", model=model).report.exists()


def test_atlases_of_format_1_serve_an_analysis(stored):
    shutil.unpack_archive(Path(__file__).with_name("atlas-1.zip"), stored)
    results = wbdwi.analyze(
        stored / "exam", stored / "new", atlas=stored / "normal", skeleton_atlas=stored / "skeleton"
    )
    assert results.content["t_map"]["tested_share"] > 0.3
    assert Case(results.case).read_provenance()["analysis"]["skeleton_atlas"]["registrations"][0]["inner_dice"] > 0.7
