"""What differs between two stations where they meet: signal level, and position in the plane."""

import numpy as np

MAX_SHIFT_MM = 20.0
_FEWEST_VOXELS = 100
_LEAST_AGREEMENT = 0.7  # correlation; below it the slices do not show the same anatomy
_LEAST_IMPROVEMENT = 0.02


def log_signal_step(below: np.ndarray, above: np.ndarray) -> float | None:
    """The median log ratio inside the body; None if there is too little signal."""
    valid = (below > 0) & (above > 0)
    if valid.sum() < _FEWEST_VOXELS:
        return None
    below, above = below[valid], above[valid]
    brightness = np.sqrt(below * above)  # choosing by either station alone would bias the ratio
    body = brightness >= min(brightness.mean(), np.percentile(brightness, 75))
    return float(np.median(np.log(below[body] / above[body])))


def shift_voxels(below: np.ndarray, above: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """How far to move `above` onto `below`, which shows the same slices.

    Each station is tuned to its own frequency, which shifts it along the phase axis. Image files do not name that
    axis, so both in-plane axes are tried.
    """
    below, above = (np.sqrt(np.maximum(each, 0)) for each in (below, above))  # tames the bladder and CSF
    best, shift = max(_correlation(below, above) + _LEAST_IMPROVEMENT, _LEAST_AGREEMENT), np.zeros(3, int)
    for axis in (1, 2):
        first, second = below.swapaxes(0, axis), above.swapaxes(0, axis)
        for step in range(1, min(int(MAX_SHIFT_MM / spacing_mm[axis]), len(first) // 4) + 1):
            for signed, pair in ((step, (first[step:], second[:-step])), (-step, (first[:-step], second[step:]))):
                if (agreement := _correlation(*pair)) > best:
                    best, shift = agreement, signed * np.eye(3, dtype=int)[axis]
    return shift


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    valid = np.isfinite(first + second)
    if valid.sum() < _FEWEST_VOXELS:
        return 0.0
    first, second = first[valid], second[valid]
    first -= first.mean()
    second -= second.mean()
    scale = float(np.linalg.norm(first)) * float(np.linalg.norm(second))
    return float(first @ second) / scale if scale else 0.0
