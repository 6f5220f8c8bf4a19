import json
from dataclasses import asdict

import numpy as np
import pytest

from wbdwi.analysis.lesions import LesionRule, LesionSearch, relative_signal
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

GRID = Grid.centred((20, 30, 30), (5, 2, 2))
BLOCK = np.s_[5:10, 8:16, 8:16]
BONE = np.s_[:, 4:20, 4:20]


def lesion_voxels(place, signal, adc, marrow=(3.2, 420), rule=None):
    signals, adcs = (Volume(np.full(GRID.shape, value, np.float32), GRID) for value in marrow)
    signals.array[place], adcs.array[place] = signal, adc
    skeleton = Volume(np.zeros(GRID.shape, bool), GRID)
    skeleton.array[BONE] = True
    return (
        LesionSearch({"relative_signal": signals, "adc": adcs}, Voxels.of(skeleton))
        .find(rule or LesionRule())
        .mask()
        .array
    )


@pytest.mark.parametrize(
    ("signal", "adc", "marrow"),
    [(5.3, 900, (0.5, 50)), (5.3, 900, (3.2, 420)), (4, 900, (4.5, 500)), (4, 1550, (1, 400))],
    ids=["in fatty marrow", "in red marrow", "as bright as its marrow", "responding but still bright"],
)
def test_tumour_is_outlined_exactly(signal, adc, marrow):
    found = lesion_voxels(BLOCK, signal, adc, marrow)
    assert found[BLOCK].all()
    assert found.sum() == found[BLOCK].size


@pytest.mark.parametrize(
    ("place", "signal", "adc"),
    [
        (BLOCK, 12, 310),
        (BLOCK, 4, 2800),
        (BLOCK, 2, 900),
        (BLOCK, np.nan, np.nan),
        (np.s_[5:10, 22:29, 22:29], 8, 850),
        (np.s_[5, 8:11, 8:11], 8, 900),
        (np.s_[5, 4:20, 4:20], 3.7, 1100),
    ],
    ids=["fat ghost", "fluid", "dim", "undefined", "outside bone", "too small", "end plate mixed with disc"],
)
def test_what_is_not_a_lesion(place, signal, adc):
    assert not lesion_voxels(place, signal, adc).any()


@pytest.mark.parametrize(
    ("adc", "as_bone", "as_lesion", "is_found"),
    [
        (900, 1, 0.02, False),
        (900, 1, 0.2, False),
        (900, 1, 0.4, True),
        (900, 0, 0.02, True),
        (1800, 1, 0.9, True),
        (1800, 1, 0.3, False),
        (310, 1, 1, False),
    ],
    ids=[
        "ruled out",
        "ghost of an organ",
        "possible",
        "in bone that a reader added",
        "treated",
        "perhaps fluid",
        "fat ghost whatever it says",
    ],
)
def test_what_the_network_may_settle(adc, as_bone, as_lesion, is_found):
    values = {"relative_signal": 6, "adc": adc, "skeleton_probability": as_bone, "lesion_probability": as_lesion}
    maps = {name: Volume(np.zeros(GRID.shape, np.float32), GRID) for name in values}
    for name, value in values.items():
        maps[name].array[BLOCK] = value
    bone = Voxels.of(maps["adc"])
    assert (LesionSearch(maps, bone).find(LesionRule()) == bone) == is_found


def test_stored_case_keeps_the_limits_that_it_was_analysed_with():
    record = json.loads(json.dumps(asdict(LesionRule(least_mean_probability=0.4))))
    assert LesionRule.from_record(record).least_mean_probability == 0.4
    del record["least_mean_probability"], record["least_support"]
    rule = LesionRule.from_record(record)
    assert (rule.least_mean_probability, rule.least_support) == (0, 0.5)


def test_diffuse_disease_leaves_no_normal_marrow_to_compare_with():
    assert lesion_voxels(BONE, 5, 780)[BONE].all()


def test_settings_apply():
    assert not lesion_voxels(BLOCK, 5.3, 900, rule=LesionRule(threshold=6)).any()
    assert not lesion_voxels(BLOCK, 5.3, 900, rule=LesionRule(min_volume_ml=7)).any()


def test_muscle_reads_one_at_any_gain_and_height():
    grid = Grid.centred((200, 10, 10), (5, 4, 4))
    adc = Volume(np.full(grid.shape, 1370, np.float32), grid)
    s0 = adc.with_array(np.ones_like(adc.array) * np.geomspace(300, 600, 200, dtype=np.float32)[:, None, None])
    muscle = adc.with_array(np.ones(grid.shape, bool))
    assert relative_signal(adc, s0, muscle).array == pytest.approx(1, abs=0.05)
    assert relative_signal(adc, s0, muscle.with_array(~muscle.array)) is None
