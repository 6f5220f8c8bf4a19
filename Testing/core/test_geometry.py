import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.exams import true_adc
from support.strategies import AXIS_ORDERS, grids, reordered, triples
from wbdwi.core.errors import GeometryError, InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid


@given(grids(), triples(st.floats(-10, 10)))
def test_positions_agree_with_itk_and_invert(grid, index):
    image = Volume(np.zeros(grid.shape, np.float32), grid).to_sitk()
    assert grid.to_patient(index) == pytest.approx(image.TransformContinuousIndexToPhysicalPoint(index[::-1]), abs=1e-6)
    assert grid.to_index(grid.to_patient(index)) == pytest.approx(index, abs=1e-6)


@given(grids())
def test_all_48_axis_orders_have_one_canonical_form(grid):
    volume = Volume(true_adc(grid), grid)
    for order, flips in AXIS_ORDERS:
        canonical = reordered(volume, order, flips).canonical()
        assert canonical.grid.matches(grid)
        assert np.array_equal(canonical.array, volume.array)


@given(grids(), triples(st.floats(0.7, 9)))
def test_other_spacing_keeps_the_box(grid, spacing):
    assert grid.with_spacing(spacing).corners_mm(0.5) == pytest.approx(grid.corners_mm(0.5), abs=1e-6)


@given(grids(), triples(st.floats(0, 1)))
def test_resampling_keeps_values_at_their_positions(grid, shift):
    inner = grid.window(shift, np.array(grid.shape) - 1)
    assert Volume(true_adc(grid), grid).resampled(inner).array == pytest.approx(true_adc(inner), abs=0.6)


def test_resampling_fills_what_lies_outside():
    grid = Grid.centred((2, 2, 2), 1)
    wider = Volume(np.ones(grid.shape, np.float32), grid).resampled(grid.window((-1, 0, 0), (4, 2, 2)), fill=np.nan)
    assert np.isnan(wider.array[:, 0, 0]).tolist() == [True, False, False, True]


def test_mixing_grids_names_both():
    first, second = (Volume(np.zeros((2, 2, 2)), Grid.centred((2, 2, 2), spacing)) for spacing in (1, 3))
    with pytest.raises(GeometryError, match=r"1×1×1 mm.*3×3×3 mm"):
        common_grid(first, second)


@pytest.mark.parametrize("spacing", [(1, 0, 1), (1, np.nan, 1)])
def test_impossible_geometry_is_refused(spacing):
    with pytest.raises(InputError):
        Grid.centred((2, 2, 2), spacing)
