"""How far one patient's signal lies above a normal atlas's, voxel by voxel; and the clusters that stand out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import stdtrit

from wbdwi.analysis.moments import Moments
from wbdwi.analysis.morphology import Neighbours, block_of, part_numbers
from wbdwi.analysis.stray_fat import FatRule
from wbdwi.analysis.student import upper_tail
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume, common_grid
from wbdwi.core.voxels import Voxels

P_THRESHOLD = 0.001
FEWEST_VOLUNTEERS = 3
SMOOTHING_MM = 1.7
_DARK = 2.0  # added before the logarithm, or noise in air and fat would count most
_LEAST_SD, _POOLED_MM = 0.18, 16.0
_SD_SCALES = np.linspace(0.4, 4, 361)
_OPENING_MM = 6.0
_PEAK_PERCENTILE = 95
_MOST_FAT_FRACTION = 0.5
_SMALLEST_CLUSTER_ML = 0.5
_MOST_SOLID_UM2_S = 1400


@dataclass(frozen=True, eq=False)
class Normal:
    """Of `tested_signal` in healthy people."""

    mean: np.ndarray
    sd: np.ndarray
    count: np.ndarray


def by_upper_quartile(signal: Volume, body: Volume) -> Volume:
    """The paper's scale, on which people can be compared."""
    common_grid(signal, body)
    inside = signal.array[:, ::2, ::2][body.array[:, ::2, ::2]]
    if not (inside := inside[inside > 0]).size:
        raise InputError("The body has no diffusion signal.", "Check that the images are not blank.")
    return signal.with_array(signal.array / np.float32(np.percentile(inside, 75)))


def tested_signal(signal: Volume, tissue_share: np.ndarray, body: Volume, *, will_be_resampled: bool) -> Volume:
    """Without fat, normalised, smoothed, and as a logarithm, since signals scatter by factors.

    Resampling blurs the volunteers, so a patient, who is not resampled, is blurred by as much.
    """
    normalised = by_upper_quartile(signal.with_array(signal.array * tissue_share), body)
    variance = (SMOOTHING_MM / normalised.grid.spacing_mm) ** 2
    smooth = np.fmax(normalised.array, 0)
    for axis, each in enumerate(variance):
        kernel = ndimage.gaussian_filter1d(np.eye(11)[5], each**0.5)
        kernel = kernel if will_be_resampled else np.convolve(kernel, (1 / 12, 5 / 6, 1 / 12), "same")
        smooth = ndimage.correlate1d(smooth, kernel[kernel > 1e-4], axis, mode="nearest")
    return signal.with_array(np.log(smooth + np.float32(_DARK)))


def steadied(sd: Volume) -> Volume:
    """An SD from a few people is often small by chance, so it may not fall below its neighbours' or a floor."""
    size = np.rint(_POOLED_MM / sd.grid.spacing_mm).astype(int) | 1
    nearby = ndimage.uniform_filter(np.nan_to_num(np.square(sd.array)), size)
    return sd.with_array(np.maximum(sd.array, np.sqrt(np.maximum(nearby, _LEAST_SD**2))))


def crawford_howell(values: np.ndarray, normal: Normal) -> tuple[np.ndarray, np.ndarray]:
    """t, and its one-sided p. It treats the patient as a sample of one, so the atlas's own error counts."""
    t = _t(values, normal)
    return t, upper_tail(t, normal.count.astype(np.float32) - 1)


def least_detectable(normal: Normal) -> float | None:
    """The signal that reaches `P_THRESHOLD` in half of the tested body, as a multiple of the body's upper quartile."""
    mean, sd, count = (each[:, ::4, ::4] for each in (normal.mean, normal.sd, normal.count))
    if not (is_tested := (count >= FEWEST_VOLUNTEERS) & np.isfinite(mean + sd)).any():
        return None
    mean, sd, count = mean[is_tested], sd[is_tested], count[is_tested].astype(int)
    margin = _critical_t(count.max())[count] * sd * np.sqrt(1 + 1 / count)
    return float(np.exp(np.median(mean + margin)) - _DARK)


def sd_scale(cohort: Moments, volunteers: Iterable[Volume]) -> float:
    """The factor on the SD at which healthy people pass `P_THRESHOLD` as often as it says.

    Misregistration and artefacts are not normally distributed, so each volunteer is tested against the others.
    """
    critical = _critical_t(cohort.count.max())
    passing, tested = np.zeros(len(_SD_SCALES) + 1), 0
    for volunteer in volunteers:
        others = cohort.without(volunteer.array)
        normal = Normal(others.mean, steadied(volunteer.with_array(others.sd)).array, others.count)
        scales = _t(volunteer.array, normal) / critical[cohort.count]
        passing += np.bincount(_SD_SCALES.searchsorted(scales[scales > _SD_SCALES[0]]), minlength=len(passing))
        tested += int(np.count_nonzero(np.isfinite(scales)))
    is_enough = passing[:0:-1].cumsum()[::-1] <= P_THRESHOLD * tested
    return round(float(_SD_SCALES[is_enough.argmax() if is_enough.any() else -1]), 2) if tested else 1.0


def _critical_t(most_volunteers: int) -> np.ndarray:
    """For each number of volunteers."""
    return -stdtrit(np.maximum(np.arange(most_volunteers + 1) - 1, 1), P_THRESHOLD).astype(np.float32)


def _t(values: np.ndarray, normal: Normal) -> np.ndarray:
    count = np.where(normal.count >= FEWEST_VOLUNTEERS, normal.count, np.float32(np.nan))
    return (values - normal.mean) / (normal.sd * np.sqrt(1 + 1 / count))


class ClusterSearch:
    """The paper's rules and a few more, ready for any p threshold up to `LOOSEST_P`."""

    LOOSEST_P = 0.05

    def __init__(self, p: Volume, signal: Volume, adc_um2_s: Volume, fat_fraction: Volume | None = None) -> None:
        signal = signal.with_array(signal.array * FatRule(reach_mm=0).tissue_share(signal, adc_um2_s))
        possible = Voxels.of(p.with_array(p.array < self.LOOSEST_P))
        if fat_fraction:
            possible = possible[~(possible.values(fat_fraction) > _MOST_FAT_FRACTION)]
        self._possible, self._p = possible, possible.values(p)
        tested = signal.array[:, ::2, ::2][np.isfinite(p.array[:, ::2, ::2])]
        least_peak = np.nanpercentile(tested, _PEAK_PERCENTILE) if tested.size else np.inf
        self._is_peak = possible.values(signal) >= least_peak
        self._is_solid = possible.values(adc_um2_s) <= _MOST_SOLID_UM2_S

    def find(self, threshold: float = P_THRESHOLD) -> Voxels:
        chosen = np.flatnonzero(self._p < threshold)
        block = block_of(_OPENING_MM, self._possible.grid)
        chosen = chosen[Neighbours(self._possible[chosen]).opened(np.ones(len(chosen), bool), block)]
        numbers = part_numbers(self._possible[chosen])
        counts = np.bincount(numbers)
        is_kept = counts * self._possible.grid.voxel_ml >= _SMALLEST_CLUSTER_ML
        is_kept &= np.bincount(numbers, self._is_peak[chosen]) > 0
        is_kept &= np.bincount(numbers, self._is_solid[chosen]) >= counts / 3  # the rest may be necrosis
        return self._possible[chosen[is_kept[numbers]]]
