"""A first alignment, wherever the table stood and whatever each image covers."""

from collections.abc import Mapping

import numpy as np
from scipy import fft, ndimage

from wbdwi.analysis.registration.fitting import Pyramid
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

_LEAST_OVERLAP = 0.25  # of the smaller image
_PEAKS_APART_MM = 60.0


def best_shifts_mm(fixed: Pyramid, moving: Pyramid, weights: Mapping[str, float], voxel_mm: float) -> list[np.ndarray]:
    """Shifts at which the channels correlate well where they overlap: the best first, and one for each height."""
    names = fixed.shared(moving, weights)
    (fixed_grid, first), (moving_grid, second) = (_upright(each, names, voxel_mm) for each in (fixed, moving))
    lags = np.add(fixed_grid.shape, moving_grid.shape) - 1
    size = [fft.next_fast_len(length, real=True) for length in lags]

    def spectra(image: np.ndarray) -> np.ndarray:
        return fft.rfftn(image, size, axes=(-3, -2, -1))

    def correlated(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return fft.irfftn(one * other, size, axes=(-3, -2, -1))[..., *map(slice, lags)]

    first = first[:, ::-1, ::-1, ::-1]
    (in_first, *ones), (in_second, *others) = spectra(first), spectra(second)
    overlap = correlated(in_first, in_second).clip(min=1)
    covariance = correlated(np.multiply(ones, others).sum(axis=0), np.ones(1, np.float32))
    variances = [
        correlated(spectra(np.square(first[1:]).sum(axis=0)), in_second),
        correlated(spectra(np.square(second[1:]).sum(axis=0)), in_first),
    ]
    for one, other in zip(ones, others, strict=True):
        sums = correlated(one, in_second), correlated(other, in_first)
        covariance -= sums[0] * sums[1] / overlap
        for variance, total in zip(variances, sums, strict=True):
            variance -= total**2 / overlap
    score = covariance / np.sqrt(variances[0].clip(min=1e-2) * variances[1].clip(min=1e-2))
    share = overlap / min(first[0].sum(), second[0].sum())
    enough = share >= min(_LEAST_OVERLAP, share.max())
    score = np.where(enough, score * share**0.1, -np.inf)  # small overlaps correlate by chance
    by_height = score.max(axis=(1, 2))
    is_peak = by_height == ndimage.maximum_filter(by_height, round(_PEAKS_APART_MM / voxel_mm) * 2 + 1)
    heights = sorted(np.flatnonzero(is_peak & np.isfinite(by_height)), key=lambda height: -by_height[height])
    peaks = [(height, *np.unravel_index(score[height].argmax(), score.shape[1:])) for height in heights]
    return list(moving_grid.to_patient(np.subtract(peaks, fixed_grid.shape) + 1) - fixed_grid.origin_mm)


def _upright(image: Pyramid, names: Mapping[str, float], voxel_mm: float) -> tuple[Grid, np.ndarray]:
    """On a coarse grid without tilt: where the image is known, and then its channels."""
    coarse = image.grid_at(voxel_mm)
    size_mm = np.ptp(coarse.corners_mm(0.5), axis=0)[::-1]
    grid = Grid.centred(np.maximum(np.rint(size_mm / voxel_mm), 1).tolist(), voxel_mm, coarse.centre_mm)
    known = next((each.cpu().numpy() > 0.5 for each in image.known(voxel_mm)), np.ones(coarse.shape, bool))
    known = Volume(known, coarse).resampled(grid).array
    weighted = (image.at(name, voxel_mm).cpu().numpy() * weight**0.5 for name, weight in names.items())
    channels = (Volume(each, coarse).resampled(grid).array for each in weighted)
    return grid, np.stack([known, *(each * known for each in channels)], dtype=np.float32)
