"""From what the anatomy network says to lesions and candidates."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from support.stick_figure import GRID, LEFT, StickFigure, ball, box, centre_of, voxels
from wbdwi.analysis.candidates import Reason
from wbdwi.analysis.lesions import LesionRule
from wbdwi.analysis.network_lesions import MOST_CLOSE_CALLS, NetworkSearch
from wbdwi.core.bones import VERTEBRAE
from wbdwi.core.correction import Correction
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.workflows.skeleton_atlas import AtlasSkeleton

RIB_MASS = ball((-80, 50, 60), 40)
THREE_VOXELS, TWO_VOXELS = (box((0, width_mm), (40, 42), (-150, -145)) for width_mm in (7.5, 5))


@pytest.fixture
def figure():
    return StickFigure()


def reasons(inventory):
    return [each.reason for each in inventory.candidates]


@pytest.mark.parametrize(("adc", "times_muscle"), [(520, 8), (2100, 8), (900, 1.5)], ids=["dense", "treated", "faint"])
def test_neither_adc_nor_brightness_overrules_the_network(figure, adc, times_muscle):
    lesion = figure.put(ball(centre_of("L3"), 16), adc=adc, times_muscle=times_muscle, lesions=0.75, organs=1)
    assert figure.inventory().lesions == lesion


def test_bright_marrow_is_no_lesion_unless_the_network_says_so(figure):
    figure.put(ball(centre_of("L3"), 16))
    inventory = figure.inventory()
    assert not inventory.lesions and inventory.pattern == "normal"


@pytest.mark.parametrize(("adc", "times_muscle", "counts"), [(660, 5.5, False), (900, 5.5, True), (560, 9, True)])
def test_what_does_not_stand_out_from_the_patients_red_marrow_is_only_offered(figure, adc, times_muscle, counts):
    for level in VERTEBRAE:
        figure.put(figure.bone(level), adc=600, times_muscle=4)
    patch = figure.put(ball(centre_of("L3"), 16), adc=adc, times_muscle=times_muscle, lesions=0.9)
    inventory = figure.inventory()
    assert (inventory.lesions == patch, reasons(inventory)) == (counts, [] if counts else [Reason.EQUIVOCAL])


def test_floor_is_a_ball_of_5_mm_and_what_lies_under_it_is_offered(figure):
    figure.put(THREE_VOXELS, lesions=0.3)
    speck = figure.put(TWO_VOXELS, lesions=0.9)
    inventory = figure.inventory()
    assert not inventory.lesions
    assert [(each.reason, each.voxels) for each in inventory.candidates] == [(Reason.SMALL, speck)]
    lesion = figure.put(THREE_VOXELS, lesions=0.9)
    assert figure.inventory().lesions == lesion


def test_model_that_names_no_bones_keeps_the_search_by_signal_and_its_floor(figure):
    figure.names_bones = False
    lesion = figure.put(ball(centre_of("L3"), 16), lesions=0.9)
    figure.put(ball(centre_of("L1"), 16), adc=520, lesions=0.9)
    figure.put(ball(centre_of("T6"), 9), lesions=0.9)
    inventory = figure.inventory()
    assert inventory.lesions == lesion
    assert (inventory.pattern, inventory.rows[0].kind, inventory.rows[0].bone) == (None, "bone", None)


@pytest.mark.parametrize(
    ("rule", "chosen_ml"),
    [(LesionRule(), None), (LesionRule(by_network=True), None), (LesionRule(3, 0.5, by_network=True), 0.5)],
)
def test_only_a_floor_that_the_user_chose_is_carried_into_a_new_analysis(rule, chosen_ml):
    assert LesionRule.from_record(rule.record()).chosen_options()["min_lesion_ml"] == chosen_ml


def test_piece_without_a_sure_voxel_is_offered_instead(figure):
    lesion = figure.put(ball(centre_of("L3"), 16), lesions=0.6)
    inventory = figure.inventory()
    assert not inventory.lesions
    assert [(each.reason, each.voxels) for each in inventory.candidates] == [(Reason.EQUIVOCAL, lesion)]


def test_threshold_is_continuous_and_monotonic_and_comes_to_mean_times_muscle():
    rng = np.random.default_rng(0)
    grid = GRID.window((0, 0, 0), (30, 60, 60))
    smooth = ndimage.gaussian_filter(rng.normal(size=grid.shape), 2)
    probability, signal = 1 / (1 + np.exp(-2 * smooth / smooth.std())), rng.uniform(0, 12, grid.shape)
    arrays = {"lesion_probability": probability, "skeleton_probability": probability, "relative_signal": signal}
    maps = {name: Volume(each, grid) for name, each in {**arrays, "marks": np.zeros(grid.shape, np.uint8)}.items()}
    search, rule = NetworkSearch(maps, Voxels.none(grid), Correction.none(grid)), LesionRule(by_network=True)
    found = [search.find(replace(rule, threshold=each)) for each in np.arange(1.5, 6, 0.05)]
    for looser, stricter in pairwise(found):
        assert not stricter - looser
        assert 0 < len(looser) - len(stricter) < 0.05 * len(found[0])
    unfloored = replace(rule, min_volume_ml=0, least_peak=0)
    assert (search.find(unfloored).mask().array == (probability >= 0.5)).all()
    assert (search.find(replace(unfloored, threshold=6)).mask().array == ((probability >= 0.5) & (signal >= 6))).all()


def test_skeleton_from_an_atlas_loses_no_lesion(figure):
    mass = figure.put(RIB_MASS, lesions=0.75)
    without_ribs = (figure.numbers > 0) & ~figure.bone("rib")
    inventory = figure.inventory(by_atlas=AtlasSkeleton(Volume(without_ribs.astype(np.float32), GRID), None, [], {}))
    assert inventory.lesions == mass
    assert (inventory.rows[0].kind, inventory.rows[0].bone) == ("paramedullary", "rib")


def test_readers_skeleton_takes_lesions_away_without_a_shell_and_brings_new_ones(figure):
    figure.put(ball((-80, 50, 60), 46), lesions=0.3)
    mass = figure.put(RIB_MASS, lesions=1)
    unseen_bone, lesion = box((110, 140), (-20, 10), (0, 100)), figure.put(ball((125, -5, 50), 20))
    skeleton = Volume(((figure.numbers > 0) & ~RIB_MASS) | unseen_bone, GRID)
    findings = figure.findings(LesionRule(threshold=2), edited_skeleton=skeleton)
    assert Voxels.of(findings.masks["lesions"]) == lesion
    assert (mass.values(findings.maps["candidates"]) == Reason.OUTSIDE_SKELETON).all()


def test_skeletons_threshold_does_not_change_the_networks_lesions(figure):
    mass = figure.put(RIB_MASS, lesions=0.75)
    strict = replace(Correction.none(GRID), threshold=0.9)
    assert figure.inventory(corrections={"skeleton": strict}).lesions == mass


def test_ghost_is_offered_and_stays_out_at_a_lower_threshold(figure):
    figure.put(ball((110, 40, -100), 40), organs=1)
    figure.put(ball((0, 40, -100), 46), times_muscle=1, lesions=0.3)
    ghost = figure.put(ball((0, 40, -100), 40), lesions=0.9)
    lenient = replace(Correction.none(GRID), threshold=1.5)
    findings = figure.findings(corrections={"lesions": lenient})
    assert not findings.masks["lesions"].array.any() and not findings.corrected["lesions"].array.any()
    inventory = findings.inventory(Volume(figure.adc, GRID))
    assert [(each.reason, each.voxels) for each in inventory.candidates] == [(Reason.GHOST, ghost)]


def test_only_the_likeliest_close_calls_are_offered(figure):
    levels = VERTEBRAE[8:20]
    for level, probability in zip(levels, np.linspace(0.45, 0.3, len(levels)), strict=True):
        figure.put(ball(centre_of(level), 12), lesions=probability)
    assert {row.bone for row in figure.inventory().candidate_rows} == set(levels[:MOST_CLOSE_CALLS])


@pytest.mark.parametrize(
    ("rule", "reason"), [(LesionRule(min_volume_ml=5), Reason.SMALL), (LesionRule(threshold=9), Reason.DIM)]
)
def test_all_that_the_users_own_limits_keep_out_is_offered(figure, rule, reason):
    for level in VERTEBRAE[8:20]:
        figure.put(ball(centre_of(level), 12), lesions=0.9)
    assert reasons(figure.inventory(rule)) == [reason] * 12


def test_nodes_are_offered_by_their_short_axis_and_never_counted(figure):
    node = figure.put(ball((40, -20, -100), 14), nodes=1)
    figure.put(box((-60, -30), (-25, -17.5), (-110, -90)), nodes=1)  # long, but thin
    viscus = figure.put(ball((-100, -30, -20), 12), viscera=1)
    inventory = figure.inventory()
    assert not inventory.lesions and inventory.pattern == "normal"
    assert [each.voxels for each in inventory.candidates] == [node, viscus]
    places = [(row.kind, row.bone, row.side) for row in inventory.candidate_rows]
    assert places == [("node", None, "left"), ("viscus", None, "right")]


def test_no_voxel_is_both_bone_disease_and_node(figure):
    figure.put(RIB_MASS, lesions=0.9, nodes=1)
    figure.put(RIB_MASS & (LEFT < -80), lesions=0)
    inventory = figure.inventory()
    assert inventory.lesions == voxels(RIB_MASS & (LEFT > -80))
    assert [each.voxels for each in inventory.candidates] == [voxels(RIB_MASS & (LEFT < -80))]
