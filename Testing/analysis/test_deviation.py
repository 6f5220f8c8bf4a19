import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wbdwi.analysis.deviation import ClusterSearch, Normal, crawford_howell, least_detectable, sd_scale, steadied
from wbdwi.analysis.moments import Correlation, Moments
from wbdwi.analysis.student import correlation_p, upper_tail
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume


def normal_of(controls):
    moments = Moments(np.shape(controls)[1:])
    for each in controls:
        moments.add(np.asarray(each, np.float32))
    return Normal(moments.mean, moments.sd, moments.count)


def test_published_example():
    t, p = crawford_howell(np.array([10.0]), normal_of(np.array([[0, -2, 5, 2, 1, 3, -4, -2]]).T))
    assert t[0] == pytest.approx(3.0522, abs=1e-4)
    assert p[0] == pytest.approx(0.00926, abs=1e-5)


def test_healthy_voxels_pass_the_threshold_as_often_as_it_says():
    *controls, patient = np.random.default_rng(0).normal(5, 2, (10, 400_000))
    assert np.mean(crawford_howell(patient, normal_of(controls))[1] < 0.001) == pytest.approx(0.001, rel=0.15)


@pytest.mark.parametrize("tails", [3, 100])
def test_volunteers_calibrate_the_test_whatever_their_distribution(tails):
    grid = Grid.centred((50, 80, 80), 5)
    *controls, patient = np.random.default_rng(0).standard_t(tails, (11, *grid.shape)).astype(np.float32)
    cohort = Moments(grid.shape)
    for each in controls:
        cohort.add(each)
    sd = steadied(Volume(cohort.sd, grid)).array * sd_scale(cohort, (Volume(each, grid) for each in controls))
    p = crawford_howell(patient, Normal(cohort.mean, sd, cohort.count))[1]
    assert np.mean(p < 0.001) == pytest.approx(0.001, rel=0.3)


def test_two_volunteers_give_no_verdict():
    t, p = crawford_howell(np.array([9.0, 9.0]), normal_of([[1, 1], [2, 2], [np.nan, 3]]))
    assert np.isnan([t[0], p[0]]).all() and p[1] < 0.05


@pytest.mark.parametrize("volunteers", [3, 10])
def test_least_detectable_signal_is_just_significant(volunteers):
    normal = Normal(*(np.full((2, 4, 4), each) for each in (np.log(3), 0.18, volunteers)))
    p = crawford_howell(np.log(least_detectable(normal) + 2), normal)[1]
    assert p == pytest.approx(np.full(p.shape, 0.001), rel=0.01)


def test_chance_agreement_of_the_volunteers_does_not_inflate_t():
    sd = np.full((5, 5, 5), 0.4, np.float32)
    sd[2, 2, 2], sd[0, 0, 0] = 0, np.nan
    steady = steadied(Volume(sd, Grid.centred(sd.shape, 5))).array
    assert steady[2, 2, 2] > 0.35 and np.isnan(steady[0, 0, 0])


@given(st.floats(-60, 60), st.integers(1, 200))
def test_tail_matches_scipy(t, freedom):
    assert upper_tail(np.array([t]), np.array([freedom]))[0] == pytest.approx(stats.t.sf(t, freedom), 2e-3, 1e-36)


@given(st.integers(0, 1000), st.integers(6, 30))
def test_running_statistics_match_those_of_the_whole_cohort(seed, people):
    rng = np.random.default_rng(seed)
    ages, values = rng.uniform(20, 80, people), rng.normal(1000, 50, (people, 4)).astype(np.float32)
    values[rng.integers(people, size=2), 0] = np.nan
    moments, correlation = Moments((4,)), Correlation((4,))
    for each, age in zip(values, ages, strict=True):
        moments.add(each)
        correlation.add(each, age)
    np.testing.assert_allclose(moments.mean, np.nanmean(values, axis=0), rtol=1e-5)
    np.testing.assert_allclose(moments.cv_percent, 100 * stats.variation(values, nan_policy="omit", ddof=1), rtol=1e-3)
    for column, r, p in zip(values.T, correlation.r, correlation_p(correlation.r, correlation.count), strict=True):
        expected = stats.pearsonr(ages[np.isfinite(column)], column[np.isfinite(column)])
        assert (r, p) == pytest.approx((expected.statistic, expected.pvalue), abs=2e-3)


def test_clusters_must_be_solid_bright_lean_and_large():
    grid = Grid.centred((20, 40, 40), (5, 2, 2))
    p, signal, fat = np.full(grid.shape, 0.5), np.random.default_rng(0).uniform(1, 2, grid.shape), np.zeros(grid.shape)
    lesion, thread, dark, fatty = (
        np.s_[2:5, 4:10, 4:10],
        np.s_[10, 2:30, 20],
        np.s_[2:5, 20:26, 4:10],
        np.s_[14:17, 4:10, 4:10],
    )
    for place in (lesion, thread, dark, fatty):
        p[place], signal[place] = 1e-4, 5
    signal[dark], fat[fatty] = 1, 0.8
    adc, ghost = np.full(grid.shape, 900), np.s_[14:17, 20:26, 4:10]
    p[ghost], signal[ghost], adc[ghost] = 1e-4, 5, 150
    cyst, speck = np.s_[8:11, 4:10, 30:36], np.s_[8:10, 30:33, 30:33]
    p[cyst], signal[cyst], adc[cyst], p[speck], signal[speck] = 1e-4, 5, 2200, 1e-4, 5
    search = ClusterSearch(*(Volume(each, grid) for each in (p, signal, adc, fat)))
    found = search.find().mask().array
    assert found[lesion].all() and found.sum() == found[lesion].size
    assert not search.find(1e-5)
