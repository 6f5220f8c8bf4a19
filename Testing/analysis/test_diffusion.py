import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wbdwi.analysis.diffusion import computed_dwi, fit_adc, voxelwise_computed_dwi

b_values = st.lists(st.integers(0, 30).map(lambda step: 50 * step), min_size=2, max_size=6, unique=True)


def fit(signals, **options):
    adc, s0 = fit_adc({b: np.array([signal], np.float32) for b, signal in signals.items()}, **options)
    return adc[0], s0[0]


def test_published_values():
    signals = {50: 950, 600: 560, 900: 400}
    assert fit(signals) == pytest.approx((1010.65, 1006.39), abs=0.01)
    assert fit(signals, weighted=True) == pytest.approx((995.10, 1000.51), abs=0.01)
    for weighted in (False, True):
        assert fit({50: 950, 900: 400}, weighted=weighted)[0] == pytest.approx(1017.64, abs=0.01)


@given(b_values, st.floats(-300, 3500), st.floats(1e-3, 1e7), st.booleans())
def test_noiseless_signal_is_recovered_at_any_scale(b_values, adc, s0, weighted):
    found_adc, found_s0 = fit({b: s0 * np.exp(-b * adc * 1e-6) for b in b_values}, weighted=weighted)
    assert found_adc == pytest.approx(adc, abs=0.2)
    assert found_s0 == pytest.approx(s0, rel=1e-3)


@given(b_values, st.integers(0, 10_000), st.booleans())
def test_noisy_signal_agrees_with_polyfit(b_values, seed, weighted):
    signals = np.random.default_rng(seed).uniform(50, 1000, len(b_values))
    slope, _ = np.polyfit(b_values, np.log(signals), 1, w=signals if weighted else None)
    found, _ = fit(dict(zip(b_values, signals, strict=True)), weighted=weighted)
    assert found == pytest.approx(-slope * 1e6, rel=1e-4, abs=0.2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bad", [0, -3, np.nan, np.inf])
@pytest.mark.parametrize("at", [0, 400, 800])
def test_signal_that_is_not_positive_is_undefined_not_zero(at, bad, weighted):
    assert np.isnan(fit({0: 900, 400: 600, 800: 400, at: bad}, weighted=weighted)).all()


def test_computed_images():
    adc, s0 = np.array([1000, 3000, -500, np.nan]), np.full(4, 100.0)
    assert computed_dwi(adc, s0, 1400) == pytest.approx([24.66, 1.50, 100, np.nan], abs=0.01, nan_ok=True)
    voxelwise = voxelwise_computed_dwi(adc, s0)
    assert voxelwise[[0, 2]] == pytest.approx([36.79, 100], abs=0.01)
    assert computed_dwi(adc, s0, 1000)[1] / voxelwise[1] == pytest.approx(403, abs=1)
