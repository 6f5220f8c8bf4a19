"""What a skeleton model is given, and the level of signal that its S0 is measured against."""

import numpy as np

INPUTS = ("adc", "s0")
INPUTS_WITH_DIXON = (*INPUTS, "fat_fraction")
_SAMPLE_VOXELS = 200_000


def muscle_like(adc_um2_s: np.ndarray, s0: np.ndarray) -> np.ndarray:
    """Tissue with an ADC like muscle's, which is mostly muscle."""
    defined = s0[s0 > 0]
    return (adc_um2_s > 900) & (adc_um2_s < 1700) & (s0 > (np.median(defined) / 2 if defined.size else 0))


def soft_tissue_s0(adc_um2_s: np.ndarray, s0: np.ndarray) -> float:
    """The median S0 of muscle-like tissue, else of all tissue; 1 if there is no signal."""
    stride = s0.size // _SAMPLE_VOXELS | 1
    adc, signal = adc_um2_s.ravel()[::stride], s0.ravel()[::stride]
    for chosen in (muscle_like(adc, signal), signal > 0):
        if chosen.any():
            return float(np.median(signal[chosen]))
    return 1.0
