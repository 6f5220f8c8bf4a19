import numpy as np
import pytest
from scipy import ndimage

from support.stick_figure import BACK, GRID, StickFigure, ball, centre_of, voxels
from wbdwi.analysis.lesions import BALL_OF_5_MM_ML
from wbdwi.analysis.morphology import united, without_small_parts
from wbdwi.core.bones import VERTEBRAE


@pytest.fixture
def figure():
    return StickFigure()


def infiltrate(figure):
    return figure.put(figure.bone("hip_bone", "rib", *VERTEBRAE[19:]), times_muscle=5, lesions=0.9, diffuse=1)


def assert_pieces_make_up_tdv(inventory):
    assert united(inventory.pieces, GRID) == inventory.lesions


def test_diffuse_disease_is_a_volume_by_region_and_no_lesion(figure):
    disease = infiltrate(figure)
    inventory = figure.inventory()
    assert (inventory.pattern, inventory.rows, inventory.lesions) == ("diffuse", [], disease)
    assert list(inventory.diffuse_by_region) == ["lumbosacral_spine", "pelvis", "thorax"]
    assert inventory.diffuse_by_region["pelvis"] == voxels(figure.bone("hip_bone"))
    assert_pieces_make_up_tdv(inventory)


def test_focal_lesions_are_told_from_the_diffuse_disease_around_them(figure):
    infiltrate(figure)
    within, apart = figure.put(ball((80, 10, -230), 20), diffuse=0), figure.put(ball(centre_of("T6"), 8), lesions=1)
    inventory = figure.inventory()
    assert (inventory.pattern, inventory.disease.focal) == ("focal on diffuse", [within, apart])
    assert_pieces_make_up_tdv(inventory)


def test_ragged_edge_of_diffuse_disease_makes_no_lesions(figure):
    disease = infiltrate(figure).mask().array
    figure.outputs["diffuse"][~ndimage.binary_erosion(disease, np.ones((1, 3, 3)))] = 0
    figure.outputs["diffuse"][np.random.default_rng(0).random(GRID.shape) < 0.03] = 0
    assert figure.inventory().pattern == "diffuse"


def test_a_little_that_is_called_diffuse_leaves_focal_disease_whole(figure):
    mass, small = ball((80, 10, -230), 80), ball(centre_of("T6"), 16)
    figure.put(mass | small, lesions=1)
    figure.outputs["diffuse"][(mass & (BACK > 30)) | small] = 1
    inventory = figure.inventory()
    assert (inventory.pattern, inventory.disease.focal) == ("focal", [voxels(mass), voxels(small)])


def test_nodules_are_a_volume_and_only_a_larger_lesion_among_them_is_listed(figure):
    marrow, nodules = figure.bone("hip_bone"), np.zeros(GRID.shape, bool)
    nodules[::2, ::4, ::4] = True
    nodules = ndimage.binary_dilation(nodules, np.ones((1, 2, 2))) & marrow & ~ball((80, 10, -230), 36)
    figure.outputs["micronodular"][marrow] = 1
    studs, lesion = figure.put(nodules, lesions=0.9), figure.put(ball((80, 10, -230), 20), lesions=1)
    inventory = figure.inventory()
    assert (inventory.pattern, inventory.disease.focal) == ("micronodular", [lesion])
    assert inventory.disease.diffuse == without_small_parts(studs, BALL_OF_5_MM_ML) and not inventory.candidates


def test_a_little_studded_marrow_is_no_pattern(figure):
    figure.outputs["micronodular"][figure.bone("L3") | (figure.numbers == 0)] = 1
    assert figure.inventory().pattern == "normal"
