import numpy as np
import pytest
import torch

from wbdwi.analysis.pyramid import Level
from wbdwi.analysis.registration.fitting import Pyramid, Stage, deform, fit_affine, shifted
from wbdwi.analysis.registration.transform import positions
from wbdwi.core.geometry import Grid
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
