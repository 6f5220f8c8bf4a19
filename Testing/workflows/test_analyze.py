import csv
import json
import re
import socket

import numpy as np
import pytest
import SimpleITK as sitk

import wbdwi
from support.exams import rewrite, snapshot, station, true_adc, write_dicom, write_images
from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.exam import Station
from wbdwi.formats.case import Case
from wbdwi.formats.images import read_volume
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.training.scoring import dice
from wbdwi.training.simulator.exam import simulate_exam
from wbdwi.training.simulator.label_maps import read_body
from wbdwi.workflows.exam_scores import findings_in


def mask(path):
    volume = read_volume(path)
    return volume.with_array(volume.array != 0)


def test_finds_skeleton_and_lesions_of_the_average_body(simulated, analysed):
    for name, least in (("skeleton", 0.7), ("lesions", 0.6)):
        found, truth = (mask(folder / f"{name}.seg.nrrd") for folder in (analysed.case / "auto", simulated / "truth"))
        assert dice(found, truth) >= least
    truth = json.loads((simulated / "truth" / "truth.json").read_text())
    assert analysed.tdv_ml == pytest.approx(truth["tdv_ml"], rel=0.3)


def test_numbers_are_those_of_the_files(analysed):
    results = json.loads((analysed.case / "results.json").read_bytes())
    assert results == json.loads(json.dumps(analysed.content))
    assert (results["format"], results["b_values"], results["simulated"]) == (1, [50, 900], True)
    adc = sitk.GetArrayFromImage(sitk.ReadImage(analysed.case / "maps" / "adc.nrrd"))
    for name, key in (("skeleton", "volume_ml"), ("lesions", "tdv_ml")):
        image = sitk.ReadImage(analysed.case / "auto" / f"{name}.seg.nrrd")
        inside = sitk.GetArrayFromImage(image) != 0
        assert image.GetMetaData("Segment0_Name") == name.capitalize()
        assert results[name][key] == pytest.approx(inside.sum() * np.prod(image.GetSpacing()) / 1000)
        assert results[name]["adc_median_um2_s"] == pytest.approx(np.nanmedian(adc[inside]))
    with (analysed.case / "lesions.csv").open() as file:
        volumes = [float(row["volume_ml"]) for row in csv.DictReader(file)]
    assert (len(volumes), sum(volumes)) == pytest.approx((results["lesions"]["count"], analysed.tdv_ml), abs=0.01)


def test_regions_add_up_to_the_tdv_and_signal_is_that_of_the_canal(analysed):
    regions, lesions = analysed.content["regions"], analysed.content["lesions"]
    assert [region["in_view"] for region in regions] == [True] * 7
    assert sum(region["tdv_ml"] for region in regions) == pytest.approx(analysed.tdv_ml)
    assert lesions["signal_reference"] == "spinal canal"
    assert 0.5 < lesions["normalised_b900_median"] < 3


def test_uncertainty_is_highest_where_probability_is_undecided(analysed):
    probability, bits = (
        Case(analysed.case).read_map(f"skeleton_{name}").array for name in ("probability", "uncertainty")
    )
    assert bits[probability == 0.5] == pytest.approx(1)
    assert not bits[probability == 0].any()
    assert np.array_equal(probability >= 0.45, mask(analysed.case / "auto" / "skeleton.seg.nrrd").array)


def test_second_run_gives_the_same_numbers_without_a_network(simulated, analysed, case, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("analysis used the network"))
    shares = []
    assert (
        wbdwi.analyze(simulated / "exam", case, progress=lambda share, _: shares.append(share)).content
        == analysed.content
    )
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("fit", ["unweighted", "weighted"])
def test_maps_are_in_patient_coordinates(tmp_path, fit):
    write_dicom(tmp_path / "exam", [station(0), station(30, gain=2)])
    results = wbdwi.maps(tmp_path / "exam", tmp_path / "case", fit=fit, computed_b=900)
    adc, measured, computed = (Case(results.case).read_map(name) for name in ("adc", "b900", "computed_dwi"))
    assert adc.array == pytest.approx(true_adc(adc.grid), abs=0.5)
    assert computed.array == pytest.approx(measured.array, rel=1e-4)
    assert "lesions" not in results.content
    assert wbdwi.stats(results.case).content == results.content


def test_noise_gets_maps_but_never_a_tdv(tmp_path):
    rng, blank = np.random.default_rng(0), station(slices=40, plane=(100, 100))
    noise = {b: image.with_array(rng.rayleigh(50, image.grid.shape)) for b, image in blank.images.items()}
    results = wbdwi.analyze(write_images(tmp_path / "exam", Station(noise)), tmp_path / "case")
    assert (results.tdv_ml, results.skeleton_ml, results.content["lesions"]["count"]) == (None, None, None)
    assert "skeleton-unreliable" in [notice.code for notice in results.warnings]
    assert (results.case / "maps" / "adc.nrrd").is_file()
    assert wbdwi.stats(results.case).content == results.content


def test_identifiers_stand_only_in_identity_and_the_reports_header(tmp_path):
    write_dicom(tmp_path / "Quimby", [station()])
    rewrite(tmp_path / "Quimby", PatientName="Quimby^Zelda", PatientID="ZX4471", SeriesDescription="dwi_quimby ZX4471")
    wbdwi.analyze(tmp_path / "Quimby", tmp_path / "case")
    wbdwi.analyze(write_images(tmp_path / "images", station(), "Quimby_b{b}.nii"), tmp_path / "case" / "other")
    assert "Quimby Zelda" in (tmp_path / "case" / "report.html").read_text(encoding="utf-8")
    for name, content in snapshot(tmp_path / "case").items():
        rest = re.sub(rb"<header>.*</header>", b"", content, flags=re.DOTALL)
        assert name.name == "identity.json" or not re.search(rb"(?i)quimby|zelda|zx4471", rest), name
    (tmp_path / "case" / "identity.json").unlink()
    assert "Quimby" not in wbdwi.stats(tmp_path / "case").report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "options", [{"lesion_threshold": float("nan")}, {"min_lesion_ml": -1}, {"computed_b": -5}, {"fit": "cubic"}]
)
def test_impossible_settings_are_refused(tmp_path, options):
    with pytest.raises(wbdwi.InputError):
        wbdwi.analyze(write_images(tmp_path / "exam", station()), tmp_path / "case", **options)
    assert not (tmp_path / "case").exists()


def test_low_b_values_alone_give_maps_but_no_analysis(tmp_path):
    exam = write_images(tmp_path / "exam", station(b_values=(0, 50)))
    with pytest.raises(wbdwi.InputError, match="too little to find disease"):
        wbdwi.analyze(exam, tmp_path / "case")
    assert wbdwi.maps(exam, tmp_path / "case").content["b_values"] == [0, 50]


def test_histogram_matching_reaches_the_network_but_not_the_adc(simulated, analysed, tmp_path):
    matched = wbdwi.analyze(simulated / "exam", tmp_path, match_histograms=True)
    ours, plain = Case(matched.case), Case(analysed.case)
    np.testing.assert_array_equal(ours.read_map("adc").array, plain.read_map("adc").array)
    assert not np.array_equal(*(case.read_map("skeleton_probability").array for case in (ours, plain)))
    assert matched.tdv_ml == pytest.approx(analysed.tdv_ml, rel=0.1)
    report = matched.report.read_bytes()
    assert wbdwi.stats(tmp_path).report.read_bytes() == report


def test_ghost_of_the_spleen_on_the_spine_is_not_disease(real_data):
    body = read_body(real_data / "anatomy" / "mpum" / "b_labels.nii.gz")
    healthy = simulate_exam(body, wbdwi.Protocol(), seed=1006, lesion_count=0, marrow="fatty")
    _, found = findings_in(healthy.exam, Segmenter(BUNDLED_SKELETON_MODEL))
    assert volume_ml(found.masks["lesions"]) < 15  # the ghost has 80 ml
    assert "ghost-excluded" in [notice.code for notice in found.notices]
