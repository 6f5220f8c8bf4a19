"""The mono-exponential diffusion model: S(b) = S0·exp(−b·ADC), with b in s/mm² and ADC in µm²/s."""

from collections.abc import Mapping

import numpy as np

MM2_PER_UM2 = 1e-6
MUSCLE_ADC_UM2_S = 1370.0
VCDWI_K_S2_MM4 = 1e6


def fit_adc(signals: Mapping[float, np.ndarray], *, weighted: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """ADC and S0 by least squares on the log signal; NaN where any signal is not positive.

    `weighted` weights each b-value by its squared signal. Negative ADC is kept.
    """
    b_values = np.array(list(signals), dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.stack([np.log(signal, dtype=np.float32) for signal in signals.values()])
        b = b_values.astype(np.float32).reshape(-1, *[1] * (logs.ndim - 1))
        weights = np.exp(2 * (logs - logs.max(axis=0))) if weighted else np.ones_like(b)
        weights /= weights.sum(axis=0)
        mean_b = (weights * b).sum(axis=0)
        leverage = weights * (b - mean_b)
        mean_log = np.einsum("i...,i...->...", weights, logs)
        logs -= mean_log  # so that a log of zero, even one without leverage, leaves NaN
        slope = np.einsum("i...,i...->...", leverage / (leverage * (b - mean_b)).sum(axis=0), logs)
        s0 = np.exp(mean_log - slope * mean_b)
    defined = np.isfinite(slope) & np.isfinite(s0)
    undefined = np.float32(np.nan)
    return np.where(defined, slope / np.float32(-MM2_PER_UM2), undefined), np.where(defined, s0, undefined)


def computed_dwi(adc_um2_s: np.ndarray, s0: np.ndarray, b_value: float) -> np.ndarray:
    """The signal expected at `b_value`. Negative ADC, which is noise, counts as 0 so that it cannot blow up."""
    return _decayed(s0, np.maximum(adc_um2_s, 0), b_value * MM2_PER_UM2)


def voxelwise_computed_dwi(adc_um2_s: np.ndarray, s0: np.ndarray, k_s2_mm4: float = VCDWI_K_S2_MM4) -> np.ndarray:
    """vcDWI, after Gatidis: each voxel at its own b = k·ADC, which darkens T2 shine-through."""
    return _decayed(s0, np.maximum(adc_um2_s, 0) ** 2, k_s2_mm4 * MM2_PER_UM2**2)


def _decayed(s0: np.ndarray, amount: np.ndarray, rate: float) -> np.ndarray:
    """Overwrites `amount`, since fresh memory costs more than the arithmetic."""
    signal = np.asarray(amount, np.result_type(amount, s0, np.float32))
    signal *= np.float32(-rate)
    return np.multiply(np.exp(signal, out=signal), s0, out=signal)
