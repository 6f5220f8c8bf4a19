import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wbdwi.analysis.cohort_statistics import bland_altman, regression, repeatability_percent, welch_p
from wbdwi.analysis.tissue_tables import Measurement, tissue_tables


def test_repeatability_is_qibas():
    within_cv = np.sqrt(np.mean([(100 - 110) ** 2 / 2 / 105**2, (200 - 190) ** 2 / 2 / 195**2]))
    assert repeatability_percent([[100, 110], [200, 190], [50]]) == pytest.approx(277 * within_cv)


def test_bland_altman_limits():
    found = bland_altman([10, 20, 30], [12, 24, 36])
    assert (found["bias"], found["lower_limit"], found["upper_limit"]) == pytest.approx((4, 0.08, 7.92))
    assert found["p"] == pytest.approx(2 * stats.t.sf(4 / (2 / 3**0.5), 2))


@given(st.integers(0, 1000))
def test_regression_matches_scipy_on_what_sex_leaves_of_age_and_adc(seed):
    rng, count = np.random.default_rng(seed), 14
    age, male = rng.uniform(20, 80, count), np.arange(count) % 2
    adc = 900 - 2 * age + 40 * male + rng.normal(0, 30, count)
    found = regression(adc, {"age": age, "male": male})
    expected = stats.linregress(*(each - np.array([each[::2].mean(), each[1::2].mean()])[male] for each in (age, adc)))
    t = expected.slope / expected.stderr * np.sqrt((count - 3) / (count - 2))
    assert (found["age_slope"], found["age_p"]) == pytest.approx((expected.slope, 2 * stats.t.sf(abs(t), count - 3)))
    of_one_sex, expected = regression(adc, {"age": age, "male": [1] * count}), stats.linregress(age, adc)
    assert (of_one_sex["r_squared"], of_one_sex["model_p"]) == pytest.approx((expected.rvalue**2, expected.pvalue))


def test_too_few_people_give_no_statistic():
    assert repeatability_percent([[1]]) is bland_altman([1], [2]) is welch_p([1], [2, 3]) is None
    assert regression([1, 2], {"age": [30, 40]}) is regression([], {"age": []}) is None


def test_a_person_counts_once_and_repeats_and_scanners_are_paired():
    exams = [(2, 1.5, 1000), (3, 1.5, 1100), (4, 1.5, 1200), (2, 1.5, 1020), (3, 1.5, 1090), (3, 3, 1160), (2, 3, 1040)]
    tables = tissue_tables(
        [
            Measurement(line, person, "male", 20 * person, field, "liver", 5, adc, adc)
            for line, (person, field, adc) in enumerate(exams)
        ]
    )
    low, high = tables["tissues"]
    assert (low["adc_mean_um2_s"]["n"], low["adc_mean_um2_s"]["mean"], low["repeated"]) == (3, 1100, 2)
    assert low["regression"]["age_slope"] == pytest.approx(5) and high["rc_percent"] is None
    assert [each["bias"] for each in tables["bland_altman"]] == [5, 50]
