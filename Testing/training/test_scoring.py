import numpy as np
import pytest

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.training.probes import read_probes
from wbdwi.training.scoring import calibration_error, compare_dice, detection_counts, mask_scores, summarise

GRID = Grid.centred((20, 40, 40), (5, 2, 2))  # 50 voxels to the ml


def mask(*places):
    array = np.zeros(GRID.shape, bool)
    for place in places:
        array[place] = True
    return Volume(array, GRID)


def test_overlap_volume_and_adc():
    adc = Volume(np.full(GRID.shape, 1000.0), GRID)
    adc.array[:, :, :15] = 800
    scores = mask_scores(mask(np.s_[2:6, :10, 12:32]), mask(np.s_[2:6, :10, 7:17]), adc)
    del scores["surface_distance_mm"]
    assert scores == pytest.approx(
        {"dice": 1 / 3, "precision": 0.25, "recall": 0.5, "volume_error_percent": 100, "adc_error_percent": 25}
    )
    assert mask_scores(mask(np.s_[3]), mask(np.s_[5]), adc)["surface_distance_mm"] == pytest.approx(10)
    assert mask_scores(mask(), mask(np.s_[5]), adc)["precision"] is None


def test_lesions_are_counted_by_the_atlas_papers_rules():
    touched, missed, small_missed, speck = np.s_[:3, :6, :6], np.s_[5:8, :6, :6], np.s_[10, :6, :6], np.s_[12, :3, :3]
    touching, false, false_speck = np.s_[:3, 5:11, 5:11], np.s_[10:13, 20:26, :6], np.s_[18, :3, :3]
    counts = detection_counts(mask(touching, false, false_speck), mask(touched, missed, small_missed, speck))
    assert summarise([counts, counts])["detection"] == {
        "sensitivity": 0.333,
        "sensitivity_over_1_ml": 0.5,
        "sensitivity_5_to_10_mm": None,
        "bone_and_side_accuracy": None,
        "level_accuracy": None,
        "precision": 0.5,
        "false_lesions_per_exam": 1,
        "false_lesions_of_any_size_per_exam": 1,
    }


def test_calibration_error_tells_honest_from_overconfident():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.1, 0.7, GRID.shape)
    truth = Volume(rng.random(GRID.shape) < chance, GRID)
    assert calibration_error(Volume(chance, GRID), truth) < 0.01
    assert calibration_error(Volume(chance + 0.2, GRID), truth) == pytest.approx(0.2, abs=0.01)


def test_wilcoxon_counts_a_patient_once():
    ours = [{"skeleton_dice": 0.8 + number / 100} for number in range(12)]
    compared = compare_dice(ours, [{"skeleton_dice": 0.7}] * 12, [number // 2 for number in range(12)])
    assert compared == {"skeleton_dice": {"model": 0.855, "other": 0.7, "pairs": 6, "wilcoxon_p": 2 / 2**6}}


@pytest.mark.parametrize(
    "text",
    [
        "l_mm,p_mm,s_mm,is_bone\n1.5,2,3,1\n4,5,6,0\n",
        "\ufeffProbes of exam 1\r\n\r\nIS_BONE; L_mm ;P_mm;S_mm;note\r\n1;1,5;2;3;hip\r\n;;;;\r\n0;4;5;6;\r\n",
        '"l_mm"\t"p_mm"\t"s_mm"\t"is_bone"\n1.5\t2\t3\t1\n\n4\t5\t6\t0',
    ],
)
def test_probe_table_as_people_save_it(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    probes = read_probes(tmp_path / "points.csv")
    assert (probes.positions_mm.tolist(), probes.is_bone.tolist()) == ([[1.5, 2, 3], [4, 5, 6]], [True, False])


@pytest.mark.parametrize("rows", ["", "1,2,3", "1,5,2,3,1", "1,2,3,yes"])
def test_unclear_probe_table_is_refused(tmp_path, rows):
    (tmp_path / "points.csv").write_text(f"l_mm,p_mm,s_mm,is_bone\n{rows}")
    with pytest.raises(InputError, match="not a table of probe points"):
        read_probes(tmp_path / "points.csv")
