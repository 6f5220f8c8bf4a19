import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wbdwi.analysis.doubts import review_queue
from wbdwi.analysis.marrow_statistics import marrow_statistics
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

GRID = Grid.centred((6, 10, 10), 10)  # a millilitre a voxel


def volume(array):
    return Volume(array, GRID)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_intervals_are_the_spread_of_the_passes_where_no_reader_has_decided(seed, settled_share):
    rng = np.random.default_rng(seed)
    passes = rng.random((5, *GRID.shape)) < rng.random(GRID.shape)
    votes = sum(each.astype(np.int32) << number for number, each in enumerate(passes))
    settled, fraction = rng.random(GRID.shape) < settled_share, rng.random(GRID.shape).astype(np.float32)
    mask = np.where(settled, rng.random(GRID.shape) < 0.5, passes.mean(axis=0) > 0.5)
    regions = rng.choice(np.array([0, 2, 5], np.uint8), GRID.shape, p=(0.1, 0.01, 0.89))
    found = marrow_statistics(
        Voxels.of(volume(mask)), volume(fraction), volume(regions), volume(votes), 5, Voxels.of(volume(settled))
    )
    opinions = np.where(settled, mask, passes)
    half_ml = 1.96 * opinions.sum(axis=(1, 2, 3)).std(ddof=1)
    assert found["volume_interval_ml"] == pytest.approx([mask.sum() - half_ml, mask.sum() + half_ml])
    half = 1.96 * np.std([np.median(fraction[each]) for each in opinions], ddof=1)
    assert np.diff(found["fat_fraction_interval"])[0] == pytest.approx(2 * half, abs=1e-6)
    rows = {row["name"]: row["volume_ml"] for row in found["regions"] if row["volume_ml"]}
    assert rows == pytest.approx({"pelvis": (mask & (regions == 5)).sum(), "other": (mask & (regions != 5)).sum()})


def test_no_fat_fraction_where_most_of_the_marrow_has_none():
    everything, zeros = Voxels.of(volume(np.ones(GRID.shape, bool))), volume(np.zeros(GRID.shape, np.uint8))
    fraction = np.full(GRID.shape, 0.6, np.float32)
    fraction[:4] = np.nan
    found = marrow_statistics(everything, volume(fraction), zeros, zeros, 20, None)
    assert found["fat_fraction_median"] is None and found["fat_fraction_undefined_ml"] == pytest.approx(400)


def test_queue_puts_the_most_uncertain_first_and_cuts_long_regions():
    levels = np.zeros(GRID.shape, np.uint8)
    levels[0, 0, :4], levels[2, 2, :3], levels[4, 4, :], levels[5, 9, 9] = 80, 250, 100, 30
    queue = review_queue(volume(levels))
    assert [int(region.values(volume(levels)).sum()) for region in queue] == [750, 500, 500, 320]
    assert review_queue(volume(0 * levels)) == []
