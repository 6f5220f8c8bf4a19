import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import wbdwi
from support import exams
from support.people import WITH_DIXON, simulated_case, write_participants
from wbdwi.cli.main import main
from wbdwi.formats.atlas import Atlas
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume
from wbdwi.formats.segmentations import read_mask
from wbdwi.training.probes import read_probes
from wbdwi.training.scoring import detection_counts, dice
from wbdwi.workflows.reading import Reading

ABDOMEN = replace(WITH_DIXON, stations=1, slices=32, rows=96, columns=128, pixel_mm=3.2)
AGES = (25, 70, 40, 55, 32, 63, 48)
ADC_PER_YEAR = -12
STRATUM = "male_bmi-under-25_1.5T"


@pytest.fixture(scope="module")
def volunteers(tmp_path_factory):
    """Cases whose ADC falls with age."""
    folder = tmp_path_factory.mktemp("volunteers")
    for seed, age in enumerate(AGES):
        case = Case(
            simulated_case(
                folder / f"Doe-{seed}", protocol=ABDOMEN, lesions=0, seed=seed, site=3, outlined=["skeleton"]
            )
        )
        adc = case.read_map("adc")
        case.write_map("adc", adc.with_array(adc.array + np.float32(ADC_PER_YEAR * (age - 48))))
    return write_participants(folder / "table.csv", [f"Doe-{seed}" for seed in range(len(AGES))], age=AGES)


@pytest.fixture(scope="module")
def atlas(volunteers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlas")
    assert main(["atlas", "build", str(volunteers), "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patient")
    wbdwi.simulate(folder, protocol=ABDOMEN, disease="lymphoma", lesions=25, seed=50, site=3)
    return folder


@pytest.fixture
def as_if_real(patient, atlas, tmp_path):
    exam, site_atlas = shutil.copytree(patient / "exam", tmp_path / "exam"), shutil.copytree(atlas, tmp_path / "atlas")
    exams.rewrite(exam, ManufacturerModelName="Aera")
    change_index(site_atlas, lambda index: index.update(simulated=False))
    return exam, site_atlas


def change_index(atlas, change):
    index = json.loads((atlas / "atlas.json").read_bytes())
    change(index)
    (atlas / "atlas.json").write_text(json.dumps(index))


def truth(folder, name, case):
    return read_mask(folder / "truth" / f"{name}.seg.nrrd", Case(case).read_map("adc").grid)


def messages(results):
    return " ".join(f"{each.code}: {each.message}" for each in results.warnings)


def test_atlas_holds_the_cohorts_statistics_and_no_name(atlas):
    (part,) = Atlas.open(atlas, "normal").parts
    assert (part.entry["name"], part.count) == (STRATUM, len(AGES))
    for image in ("high_b", "vcdwi", "adc", "water_fraction"):
        mean, sd, cv, count = (part.read(f"{image}_{name}").array for name in ("mean", "sd", "cv", "count"))
        full = (count == len(AGES)) & (mean > 0)
        assert full.mean() > 0.1 and np.isnan(mean[count == 0]).all()
        np.testing.assert_allclose(cv[full], 100 * sd[full] / mean[full], rtol=1e-4)
    assert "Doe" not in (atlas / "atlas.json").read_text("utf-8") + str(list(atlas.rglob("*")))


def test_strata_and_what_is_left_out(volunteers, real_data, tmp_path):
    cases = [volunteers.parent / f"Doe-{seed}" for seed in range(5)]
    table = write_participants(
        tmp_path / "table.csv",
        [*cases, real_data / "dicom" / "toshiba-abdomen-adc-only", real_data / "nifti" / "calves-dwi"],
        subject="abcdafg",
        sex="mmmfmmm",
    )
    index = wbdwi.atlas_build(table, tmp_path / "atlas")
    assert {part["name"]: len(part["volunteers"]) for part in index["parts"]} == {STRATUM: 3, f"fe{STRATUM}": 1}
    reasons = {each["line"]: each["reason"] for each in index["left_out"]}
    assert "repeat of line 2" in reasons[6] and "ADC map" in reasons[7] and "b-values" in reasons[8]


def test_t_map_finds_lesions_and_few_healthy_voxels(atlas, patient, tmp_path):
    results = wbdwi.analyze(patient / "exam", tmp_path, atlas=atlas, disease="lymphoma")
    case, lesions = Case(tmp_path), truth(patient, "lesions", tmp_path)
    p, clusters = case.read_map("p").array, case.read_map("t_clusters")
    healthy = np.isfinite(p) & ~ndimage.binary_dilation(lesions.array, iterations=2)
    assert np.mean(p[healthy] < 0.001) < 0.005
    counts = detection_counts(clusters.with_array(clusters.array > 0), lesions)
    assert counts["lesions_over_1_ml_found"] >= counts["lesions_over_1_ml_missed"]
    assert dice(case.read_automatic_mask("lesions", lesions.grid), lesions) > 0.6
    assert results.content["t_map"]["stratum"] == STRATUM and "simulated\n      volunteers" in results.report.read_text(
        "utf-8"
    )
    assert "atlas-too-small" not in messages(results)
    assert wbdwi.stats(tmp_path).content == results.content
    assert wbdwi.compare(tmp_path, tmp_path, tmp_path / "comparison")["suggestion"] == "not comparable"


def test_atlas_of_three_says_why_it_finds_nothing(volunteers, patient, tmp_path):
    table = write_participants(tmp_path / "table.csv", [volunteers.parent / f"Doe-{seed}" for seed in range(3)])
    wbdwi.atlas_build(table, tmp_path / "atlas")
    results = wbdwi.analyze(patient / "exam", tmp_path / "case", atlas=tmp_path / "atlas")
    assert results.content["t_map"]["clusters"] == 0
    assert "atlas-too-small: The t-map will miss most disease: the atlas's 3 volunteers" in messages(results)


def test_real_exam_gets_nothing_that_only_simulation_vouches_for(atlas, as_if_real, tmp_path):
    with pytest.raises(wbdwi.InputError, match=r"simulated people.*wbdwi atlas build"):
        wbdwi.analyze(as_if_real[0], tmp_path / "case", atlas=atlas)
    with pytest.raises(wbdwi.InputError, match=r"never been checked on a real scan.*--model"):
        wbdwi.analyze(as_if_real[0], tmp_path / "case", disease="lymphoma")
    assert not (tmp_path / "case").exists()


def test_lymphoma_needs_dixon(simulated, tmp_path):
    with pytest.raises(wbdwi.InputError, match="needs Dixon water and fat"):
        wbdwi.analyze(simulated / "exam", tmp_path, disease="lymphoma")


def test_clusters_count_only_once_a_reader_accepts_them(as_if_real, tmp_path):
    (exam, atlas), case = as_if_real, tmp_path / "case"
    change_index(atlas, lambda index: index["parts"][0].update(field_strength_t=3.0, b_values=[0, 800]))
    results = wbdwi.analyze(exam, case, atlas=atlas, disease="lymphoma")
    assert results.tdv_ml is None and results.skeleton_ml and "clusters-to-accept" in messages(results)
    assert "field strength in T (1.5 against 3.0)" in messages(results) and "(50, 900 against 0, 800)" in messages(
        results
    )

    reading = Reading(case)
    clusters = reading.cluster_search().find()
    assert clusters.volume_ml == results.content["t_map"]["cluster_ml"] and not reading.is_measured("lesions")
    for verdict, tdv_ml in ((reading.dismiss, 0), (reading.accept, clusters.volume_ml)):
        verdict(clusters)
        reading.save()
        assert Case(case).read_json("results.json")["lesions"]["tdv_ml"] == tdv_ml
    assert wbdwi.analyze(exam, case, atlas=atlas, disease="lymphoma").tdv_ml == clusters.volume_ml
    with pytest.raises(wbdwi.InputError, match="another disease"):
        wbdwi.analyze(exam, case)


def test_stratum_is_chosen_by_the_exam_or_asked_for(as_if_real, tmp_path):
    exam, atlas = as_if_real
    heavier = STRATUM.replace("under-25", "25-and-over")
    shutil.copytree(atlas / STRATUM, atlas / heavier)
    change_index(
        atlas,
        lambda index: index["parts"].append(index["parts"][0] | {"name": heavier, "bmi_class": "bmi-25-and-over"}),
    )
    with pytest.raises(wbdwi.InputError, match="--bmi"):
        wbdwi.analyze(exam, tmp_path / "case", atlas=atlas)
    exams.rewrite(exam, PatientWeight=95, PatientSize=1.8)
    assert wbdwi.analyze(exam, tmp_path / "case", atlas=atlas).content["t_map"]["stratum"] == heavier


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index: index.update(format=3), "newer than 2"),
        (lambda index: index.update(kind="skeleton"), "not a normal atlas"),
        (lambda index: index["parts"][0].update(name="../other"), "no valid atlas.json"),
        (lambda index: index["parts"][0].pop("volunteers"), "no valid atlas.json"),
    ],
)
def test_other_folders_are_no_atlas(atlas, tmp_path, change, cause):
    shutil.copy(atlas / "atlas.json", tmp_path)
    change_index(tmp_path, change)
    with pytest.raises(wbdwi.InputError, match=cause):
        Atlas.open(tmp_path, "normal")


def test_planted_effect_of_age_is_recovered(atlas, volunteers, tmp_path):
    (part,) = Atlas.open(atlas, "normal").parts
    muscle = part.read_physique()["muscle"]
    voi = ndimage.binary_erosion(muscle.array > 0.8) & (
        part.read("adc_count").resampled(muscle.grid).array == len(AGES)
    )
    sides = (voi * (1 + (np.indices(voi.shape)[2] > voi.shape[2] // 2))).astype(np.uint8)
    fields = {"Segment0_Name": "Right psoas muscle", "Segment1_Name": "psoas_muscle_L"}
    write_volume(
        muscle.with_array(sides),
        tmp_path / "vois.seg.nrrd",
        fields=fields | {"Segment0_LabelValue": "1", "Segment1_LabelValue": "2"},
    )

    out = tmp_path / "out"
    (row,) = wbdwi.atlas_stats(volunteers, atlas, out, vois=tmp_path / "vois.seg.nrrd")["tissues"]
    assert row["tissue"] == "psoas muscle" and row["regression"]["age_p"] < 0.05
    assert row["regression"]["age_slope"] == pytest.approx(ADC_PER_YEAR, rel=0.4)
    assert row["volume_ml"]["mean"] == pytest.approx(voi.sum() * muscle.grid.voxel_ml, rel=0.35)
    r = {name: Case(out).read_map(f"male_1.5T_{name}_r").array[voi] for name in ("adc", "fat_fraction", "volume")}
    assert np.nanmedian(r["adc"]) < -0.7 and abs(np.nanmedian(r["fat_fraction"])) < 0.5
    assert "<circle" in (out / "report.html").read_text("utf-8") and "regression_age_slope" in (
        out / "tissues.csv"
    ).read_text("utf-8")


def test_sites_skeleton_atlas_outlines_and_labels_a_new_exam(volunteers, patient, tmp_path):
    own = tmp_path / "atlas"
    assert len(wbdwi.atlas_build(cases=[volunteers.parent / f"Doe-{seed}" for seed in range(3)], out=own)["parts"]) == 3
    results = wbdwi.analyze(patient / "exam", tmp_path / "case", skeleton_atlas=own)
    skeleton = truth(patient, "skeleton", results.case)
    assert dice(Case(results.case).read_automatic_mask("skeleton", skeleton.grid), skeleton) > 0.7
    assert "Fusion of 3 atlases" in results.report.read_text("utf-8")

    assert (
        main(
            [
                "atlas",
                "weak-labels",
                str(patient / "exam"),
                "--out",
                str(tmp_path / "weak"),
                "--skeleton-atlas",
                str(own),
            ]
        )
        == 0
    )
    (case,) = (tmp_path / "weak").iterdir()
    soft = Case(case).read_map("weak_labels")
    assert dice(soft.with_array(soft.array >= 0.45), skeleton) > 0.7 and len(np.unique(soft.array)) > 50


def test_template_outlines_a_real_pelvis_and_no_brain(real_data, tmp_path):
    results = wbdwi.analyze(real_data / "dicom" / "siemens-pelvis-b", tmp_path / "pelvis", skeleton="atlas")
    skeleton = Case(results.case).read_automatic_mask("skeleton", Case(results.case).read_map("adc").grid)
    score = read_probes(real_data / "probes" / "siemens-pelvis-b.csv").score(skeleton)
    assert score["bone_points_inside"] >= 13 and score["other_points_outside"] >= 23
    brain = wbdwi.analyze(real_data / "dicom" / "siemens-xa30-enhanced", tmp_path / "brain", skeleton="atlas")
    assert brain.tdv_ml is None and "skeleton-unreliable" in messages(brain)


def test_lymphoma_model_learns_from_cases_with_any_inputs(atlas, patient, tmp_path):
    options = {"atlas": atlas, "disease": "lymphoma"}
    simulation = {"protocol": ABDOMEN, "disease": "lymphoma", "lesions": 25, "site": 3}
    cases = [
        simulated_case(tmp_path / str(seed), wbdwi.analyze, ["lesions"], options, seed=seed, **simulation)
        for seed in (60, 61)
    ]
    inputs = ("vcdwi", "water_fraction", "t_vcdwi")
    card = wbdwi.train(out=tmp_path / "model", kind="lymphoma", cases=cases, preset="default", inputs=inputs, steps=2)
    assert card.architecture.inputs == inputs and card.scores["cases"]["against"]["verdict"] == "worse"
    with pytest.raises(wbdwi.InputError, match="needs a t-map"):
        wbdwi.analyze(patient / "exam", tmp_path / "case", disease="lymphoma", model=tmp_path / "model")
    with pytest.raises(wbdwi.InputError, match="No case there has been corrected"):
        wbdwi.train(out=tmp_path / "bones", cases=cases)
