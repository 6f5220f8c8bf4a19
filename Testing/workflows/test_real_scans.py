"""Real scans and real anatomy, from the shared data."""

import numpy as np
import pytest
import SimpleITK as sitk

import wbdwi
from support.exams import write_images
from wbdwi.formats.case import Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.training.simulator.label_maps import choose_label_maps, read_tissues
from wbdwi.training.simulator.tissues import Tissue


@pytest.fixture(scope="module")
def analyse(real_data, tmp_path_factory):
    done = {}

    def once(name):
        if name not in done:
            done[name] = wbdwi.analyze(real_data / name, tmp_path_factory.mktemp("case"))
        return done[name]

    return once


@pytest.mark.parametrize(
    ("name", "b_values", "size", "spacing_mm"),
    [
        ("dicom/siemens-pelvis-a", [50, 400, 800], (84, 128, 19), (2, 2, 3)),
        ("dicom/siemens-pelvis-b", [0, 100, 400, 800], (160, 130, 20), (1.625, 1.625, 3.6)),
        ("nifti/pelvis-0002", [50, 400, 800], (84, 128, 19), (2, 2, 3)),
        ("nifti/pelvis-0003", [50, 400, 800], (84, 128, 19), (2, 2, 3)),
    ],
)
def test_pelvis_exams_are_analysed(analyse, name, b_values, size, spacing_mm):
    results = analyse(name)
    adc = sitk.ReadImage(results.case / "maps" / "adc.nrrd")
    assert (results.content["b_values"], results.content["stations"], adc.GetSize()) == (b_values, 1, size)
    assert adc.GetSpacing() == pytest.approx(spacing_mm, abs=1e-3)
    assert 80 < results.skeleton_ml < 700
    assert [region["name"] for region in results.content["regions"] if region["in_view"]] == ["pelvis", "limbs"]
    assert results.tdv_ml < 3  # no bone disease is known in these men
    assert {notice.code for notice in results.warnings} - {"protocol", "acquisition-chosen"} == {"partial-coverage"}


@pytest.mark.parametrize(("name", "series"), [("siemens-pelvis-a", "7.*"), ("siemens-pelvis-b", "9.*")])
def test_adc_agrees_with_the_scanners(real_data, analyse, name, series):
    results = analyse(f"dicom/{name}")
    (folder,) = (real_data / "dicom" / name).glob(series)
    scanner_map = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    on_our_grid = sitk.Resample(
        scanner_map, sitk.ReadImage(results.case / "maps" / "adc.nrrd"), interpolator=sitk.sitkNearestNeighbor
    )
    scanner, ours = sitk.GetArrayFromImage(on_our_grid), Case(results.case).read_map("adc").array
    signals = [Case(results.case).read_map(f"b{b}").array for b in results.content["b_values"]]
    compared = (scanner > 300) & (np.min(signals, axis=0) > 10)
    assert np.corrcoef(ours[compared], scanner[compared])[0, 1] >= 0.995
    assert np.median(np.abs(ours - scanner)[compared & (signals[-1] > 40)]) <= 25


def test_exam_keeps_the_fingerprint_that_its_cases_of_0_1_0_hold(real_data):
    for name, start in (("dicom/siemens-pelvis-b", "cdb929f87c193263"), ("nifti/pelvis-0002", "685db1bddfbabb7c")):
        assert wbdwi.inspect(real_data / name)["fingerprint"].startswith(start)


def test_fat_ghost_is_not_disease(analyse):
    case = Case(analyse("dicom/siemens-pelvis-b").case)
    lesions = case.read_automatic_mask("lesions", case.read_map("adc").grid)
    distance_mm = np.linalg.norm(lesions.grid.to_patient(np.argwhere(lesions.array)) - (67, -4, -1), axis=1)
    assert not (distance_mm < 20).any()


def test_probe_points(real_data):
    names = ("siemens-pelvis-a", "siemens-pelvis-b")
    pairs = [(real_data / "dicom" / name, real_data / "probes" / f"{name}.csv") for name in names]
    scores = wbdwi.evaluate(probes=pairs)["real"]
    assert (scores["bone_points"], scores["other_points"]) == (25, 45)
    assert scores["bone_points_inside"] >= 23
    assert scores["other_points_outside"] >= 43


def test_simulated_exams_of_a_body_left_out_of_training(real_data):
    scores = wbdwi.evaluate(anatomy=real_data / "anatomy", bodies=["s0328"], exams_per_body=1)["simulated"]
    assert scores["skeleton_dice"]["mean"] >= 0.7
    assert scores["lesion_dice"]["mean"] >= 0.6
    assert min(scores[name]["min"] for name in ("region_accuracy", "canal_dice", "organs_dice")) >= 0.7
    assert scores["diffuse"]["lesion_dice"]["mean"] >= 0.7
    assert scores["repeat_tdv_percent"]["mean_absolute"] <= 15
    assert scores["tdv_absolute_error_percent"] <= 30


@pytest.mark.parametrize(
    "name", ["siemens-e11-phantom", "siemens-xa30-enhanced", "philips-classic", "canon", "ge", "uih-mosaic"]
)
def test_phantoms_and_heads_get_no_tdv(analyse, name):
    assert analyse(f"dicom/{name}").tdv_ml is None


def test_calves_are_outside_the_models_coverage(analyse):
    results = analyse("nifti/calves-dwi")
    assert results.tdv_ml is None
    assert "outside the model's coverage" in results.warnings[0].message


def test_ct_without_labels_is_a_body(real_data):
    (path,) = choose_label_maps(real_data / "anatomy", ["chest"]).values()
    tissues = read_tissues(path)
    bone_ml, canal_ml = (
        np.sum(tissues.array == each) * tissues.grid.voxel_ml for each in (Tissue.OTHER_BONE, Tissue.CSF)
    )
    assert 900 < bone_ml < 2000
    assert 20 < canal_ml < 120


def test_adc_only_exam_is_refused_and_leaves_no_case(real_data, tmp_path):
    with pytest.raises(wbdwi.InputError, match="scanner ADC map but not"):
        wbdwi.analyze(real_data / "dicom" / "toshiba-abdomen-adc-only", tmp_path / "case")
    assert not (tmp_path / "case").exists()


@pytest.mark.parametrize(
    ("name", "centre_mm"), [("siemens-pelvis-a", (-29.7, 50.4, -52.5)), ("siemens-pelvis-b", (-105.6, -16.4, -7.6))]
)
def test_lesion_planted_in_real_bone_is_found(real_data, tmp_path, name, centre_mm):
    (station,) = read_exam(real_data / "dicom" / name).stations
    grid = station.grid
    planted = np.linalg.norm(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre_mm, axis=-1) < 9
    s0 = 4 * np.median(station.images[min(station.images)].array)
    for b_value, image in station.images.items():
        image.array[planted] = np.hypot(image.array[planted], s0 * np.exp(-b_value * 950e-6))
    results = wbdwi.analyze(write_images(tmp_path / "exam", station), tmp_path / "case")
    assert results.tdv_ml == pytest.approx(planted.sum() * grid.voxel_ml, rel=0.3)
    assert results.adc_median_um2_s == pytest.approx(950, rel=0.15)
