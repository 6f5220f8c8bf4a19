import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.strategies import grids
from wbdwi.analysis.projection import Turntable
from wbdwi.core.geometry import Grid


def project(array, grid, degrees):
    return Turntable.around(grid, np.ones(grid.shape[1:], bool)).columns(array).project(degrees)


def test_patients_left_is_on_the_right_and_head_on_top():
    grid = Grid.centred((10, 21, 21), (5, 2, 2))
    array = np.zeros(grid.shape, np.uint8)
    array[9, 4, 18] = 200  # at the top, 12 mm to the front and 16 mm to the left
    for degrees, offset in ((0, 8), (90, -6)):
        picture = project(array, grid, degrees)
        assert np.argwhere(picture).tolist() == [[0, picture.shape[1] // 2 + offset]]


@given(grids(), st.floats(0, 180), st.integers(0, 1000))
def test_brightest_voxel_of_every_slice_shows_at_any_angle(grid, degrees, seed):
    array = np.random.default_rng(seed).integers(0, 256, grid.shape, np.uint8)
    assert np.array_equal(project(array, grid, degrees).max(axis=1), array.max(axis=(1, 2))[::-1])


@pytest.mark.parametrize("spacing", [(5, 2, 2), (1, 6, 1)])
def test_solid_body_has_no_stripes(spacing):
    grid = Grid.centred((2, 20, 20), spacing)
    for degrees in range(0, 180, 3):
        lit = np.flatnonzero(project(np.ones(grid.shape, np.uint8), grid, degrees)[0])
        assert len(lit) == lit[-1] - lit[0] + 1
