import numpy as np
import pytest

import wbdwi
from support.anatomy import write_label_map
from wbdwi.analysis.stations import compose
from wbdwi.analysis.statistics import volume_ml
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volume
from wbdwi.training.simulator.exam import simulate_exam
from wbdwi.training.simulator.label_maps import read_body, tissue_named
from wbdwi.training.simulator.tissues import BONE, Tissue
from wbdwi.workflows.maps import MapSettings, compute_maps

PROTOCOL = wbdwi.Protocol(slices=20, rows=80, columns=100, pixel_mm=3, dixon=True)


@pytest.fixture(scope="module")
def label_map(tmp_path_factory):
    return write_label_map(tmp_path_factory.mktemp("anatomy"))


@pytest.fixture(scope="module")
def body(label_map):
    return read_body(label_map)


def test_outline_fat_muscle_and_discs_are_supplied_and_bone_is_kept(body, label_map):
    tissues, labels = body.tissues, read_volume(label_map)
    assert {Tissue.FAT, Tissue.MUSCLE, Tissue.DISC, Tissue.JOINT} <= set(np.unique(tissues.array))
    bone_ml = volume_ml(labels.with_array(np.isin(labels.array, (1, 2, 3))))
    assert volume_ml(tissues.with_array(np.isin(tissues.array, BONE))) == pytest.approx(bone_ml, rel=0.05)
    assert not tissues.array[:, [0, -1]].any()


@pytest.mark.parametrize(
    ("name", "tissue"),
    [
        ("rib_cartilage", Tissue.CARTILAGE),
        ("intervertebral_disc", Tissue.DISC),
        ("subclavian_artery_left", Tissue.BLOOD),
        ("R-Hippocampus", Tissue.BRAIN),
        ("heart_ventricle_left", Tissue.HEART),
        ("Femur_Left", Tissue.LIMB),
        ("something else", Tissue.UNLABELLED),
    ],
)
def test_label_names(name, tissue):
    assert tissue_named(name) == tissue


def test_lesions_lie_in_bone_and_have_the_signal_of_tumour(body):
    simulation = simulate_exam(body, PROTOCOL, seed=2, lesion_count=6, marrow="bright")
    maps = compute_maps(simulation.exam, MapSettings()).volumes
    lesions, skeleton = (simulation.truth[name].array for name in ("lesions", "skeleton"))
    assert simulation.truth["lesions"].grid.matches(maps["adc"].grid)
    assert lesions.any()
    assert not (lesions & ~skeleton).any()
    assert np.median(maps["adc"].array[skeleton & ~lesions]) < 700 < np.median(maps["adc"].array[lesions]) < 1300
    assert np.median(maps["b900"].array[lesions]) > np.median(maps["b900"].array[skeleton & ~lesions])


def test_dixon_is_consistent_and_lesions_displace_fat(body):
    simulation = simulate_exam(body, PROTOCOL, seed=2, lesion_count=20, marrow="fatty")
    water, fat, in_phase = (simulation.dixon[0][name].array for name in ("water", "fat", "in"))
    lesions, skeleton = (simulation.truth[name].array[: PROTOCOL.slices] for name in ("lesions", "skeleton"))
    assert np.median(np.abs(water + fat - in_phase)[skeleton]) <= 1
    fraction = fat / np.maximum(water + fat, 1)
    assert np.median(fraction[lesions]) < 0.35 < 0.6 < np.median(fraction[skeleton & ~lesions])


def test_one_seed_is_one_exam_as_dicom_or_nifti(label_map, tmp_path):
    exams = []
    for name, file_format, seed in (("a", "dicom", 3), ("b", "nifti", 3), ("c", "nifti", 4)):
        wbdwi.simulate(tmp_path / name, anatomy=label_map, protocol=PROTOCOL, file_format=file_format, seed=seed)
        exams.append(read_exam(tmp_path / name / "exam"))
    dicom, nifti, other = (compose(exam.stations).images[900].array for exam in exams)
    assert np.array_equal(dicom, nifti)
    assert not np.array_equal(nifti, other)
    assert all(exam.simulated and set(exam.contrasts) == {"water", "fat", "in", "opp"} for exam in exams)


def test_bad_input_is_refused_and_nothing_is_overwritten(label_map, tmp_path):
    with pytest.raises(wbdwi.InputError, match="overlap"):
        wbdwi.Protocol(slices=10, overlap=9)
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(wbdwi.InputError, match="not empty"):
        wbdwi.simulate(tmp_path, anatomy=label_map)
    unnamed = write_label_map(tmp_path / "unnamed")
    (tmp_path / "unnamed" / "labels.json").write_text('{"1": "sacrum"}')
    with pytest.raises(wbdwi.InputError, match="does not name label 2"):
        wbdwi.simulate(tmp_path / "out", anatomy=unnamed)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("seed", range(4))
def test_stations_that_are_in_place_are_not_moved(body, seed):
    assert not np.any(compose(simulate_exam(body, PROTOCOL, seed=seed, lesion_count=3).exam.stations).shifts_mm)
