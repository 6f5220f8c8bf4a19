import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from wbdwi.analysis.physique import arms
from wbdwi.analysis.pyramid import Level
from wbdwi.analysis.registration.elastic import smoothed, unfolded
from wbdwi.analysis.registration.fitting import Pyramid, Stage, deform, fit_affine, shifted
from wbdwi.analysis.registration.transform import Transform, knots_over, positions
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume

CENTRES_MM = np.array([(left, back, up) for left in (-45, 45) for back in (-30, 30) for up in (-60, 0, 60)], float)


def balls(centres_mm, grid):
    distance = np.linalg.norm(positions(grid).numpy()[..., None, :] - centres_mm, axis=-1).min(axis=-1)
    return Volume(distance < 18, grid)


def bent(points_mm):
    return points_mm * 1.06 + (8, -6, 210) + np.outer(9 * np.cos(points_mm[:, 2] / 25), (1, 0, 0))


@pytest.fixture(scope="module")
def fixed():
    return balls(CENTRES_MM, Grid.centred((48, 34, 42), 4))


@pytest.fixture(scope="module")
def registration(fixed):
    moving = balls(bent(CENTRES_MM), Grid.centred((44, 52, 66), (5, 3, 3), (0, 0, 205)))
    pair = Pyramid({"balls": fixed}), Pyramid({"balls": moving})
    stages = [Stage(level, 0.05, {"balls": 1}) for level in (Level(10, 30, 8), Level(5, 20, 6))]
    return deform(*pair, fit_affine(*pair, shifted(fixed.grid, np.array([0, 0, 200])), stages[0]), stages)


def as_points(points_mm):
    return torch.tensor(points_mm).float()[None, None]


def test_known_deformation_is_recovered(registration):
    error_mm = registration.to_moving(as_points(CENTRES_MM)) - as_points(bent(CENTRES_MM))
    assert error_mm.norm(dim=-1).max() < 2


def test_mapping_is_invertible_and_does_not_fold(registration, fixed):
    there_and_back = registration.to_fixed(registration.to_moving(as_points(CENTRES_MM)))
    assert (there_and_back - as_points(CENTRES_MM)).norm(dim=-1).max() < 1
    assert registration.volume_ratio(fixed.grid).array.min() > 0


def crumpled(seed, grid):
    knots = knots_over(grid, 12)
    field = 14 * torch.randn(3, *knots.shape, generator=torch.Generator().manual_seed(seed))
    field = unfolded(smoothed(field).mul_(3), knots.spacing_mm.tolist())
    affine = np.array([[1.1, 0.1, 0, 5], [0, 0.9, 0, -20], [0, 0, 1, 300], [0, 0, 0, 1]])
    return Transform(knots, torch.tensordot(torch.tensor(knots.axes).float(), field, 1), affine)


@given(st.integers(0, 1000), st.floats(-0.5, 0.5))
def test_any_field_is_unfolded_and_can_be_inverted(seed, tilt):
    grid = Grid.centred((12, 14, 16), (5, 4, 3), (7, 8, 9), Rotation.from_euler("x", tilt).as_matrix() @ AXIAL)
    transform, points = crumpled(seed, grid), positions(grid)
    assert transform.volume_ratio(grid).array.min() > 0
    np.testing.assert_allclose(transform.on(grid), transform.to_moving(points), atol=0.01)
    assert (transform.to_fixed(transform.on(grid)) - points).norm(dim=-1).mean() < 0.1


def test_pulled_image_holds_the_moving_value_or_the_fill():
    grid, moving = Grid.centred((12, 14, 16), 4), Grid.centred((10, 40, 40), 4, (0, 0, 310))
    transform = crumpled(0, grid)
    heights = transform.pulled(Volume(positions(moving).numpy()[..., 2], moving), grid).array
    expected = transform.on(grid).numpy()[..., 2]
    assert np.isnan(heights[expected < 289]).all() and np.isnan(heights).any()
    np.testing.assert_allclose(heights[abs(expected - 310) < 18], expected[abs(expected - 310) < 18], atol=0.01)


def test_arms_are_told_from_trunk_and_thighs():
    left, back, up = np.moveaxis(positions(Grid.centred((60, 60, 130), 4)).numpy(), -1, 0)
    trunk, thighs = (up > 0) & (np.hypot(left / 1.4, back) < 100), (up <= 0) & (np.hypot(abs(left) - 95, back) < 75)
    beside = np.hypot(abs(left) - 215, back) < 35
    found = arms(trunk | thighs | beside)
    assert found[beside].all() and not found[trunk | thighs].any()
