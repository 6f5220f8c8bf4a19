"""The limits on bone lesions, and the search by signal: bright at high b, with the ADC of tumour, inside the skeleton.

That search serves where the anatomy network cannot: with a model that does not name bones, in the cases that such a
model made, and in bone that only the reader sees. `network_lesions` has the usual search.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import ndimage

from wbdwi.analysis.diffusion import MUSCLE_ADC_UM2_S, computed_dwi
from wbdwi.analysis.morphology import Neighbours, block_of, grouped, part_numbers
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume, common_grid
from wbdwi.core.voxels import Voxels

LESION_B_VALUE = 900.0
MUSCLE_B900_PER_S0 = float(computed_dwi(np.array(MUSCLE_ADC_UM2_S), np.array(1.0), LESION_B_VALUE))
_MUSCLE_PROFILE_MM = 60.0
_FEWEST_MUSCLE_ML = 5.0
_NORMAL_MARROW_UM2_S = (300.0, 600.0)
_THIN_CORE_MM, _SOLID_CORE_MM = (0.0, 5.0, 5.0), (15.0, 5.0, 5.0)
RIM_VOXELS = 2
BALL_OF_5_MM_ML = 0.065  # the smallest focal lesion of MY-RADS
SMALLEST_BY_SIGNAL_ML = 0.5  # below this, signal alone cannot tell a lesion from noise
_POSSIBLE, _NO_OPINION, _LIKELY = 0.1, 0.5, 0.8  # the network's probability of a lesion; the second changes nothing


@dataclass(frozen=True)
class LesionRule:
    threshold: float = 3.0  # higher finds less; from 4 up, the least signal at b900 as a multiple of muscle's
    min_volume_ml: float | None = None  # None: the default of the search
    by_network: bool = False  # the analysis sets it, for a model that names bones

    # The network's search:
    cut: float = 0.5  # the least probability of a lesion's voxel
    least_peak: float = 0.7  # the least probability of its likeliest voxel

    # The search by signal:
    adc_range_um2_s: tuple[float, float] = (600.0, 2000.0)
    core_adc_um2_s: tuple[float, float] = (650.0, 1600.0)
    above_marrow: float = 1.45  # how much brighter than the patient's normal marrow a thin core must be
    least_mean_probability: float = 0.3  # the ghost of a spleen on the spine has less
    least_support: float = 0.8  # summed probability, as a share of the smallest lesion or of the default one

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """A case that states no limits on probability was analysed with these."""
        return cls(**{"least_mean_probability": 0.0, "least_support": 0.5, **record})

    def record(self) -> dict[str, Any]:
        """For the provenance."""
        return asdict(self) | {"min_volume_ml": self.floor_ml}

    @property
    def floor_ml(self) -> float:
        """The smallest lesion that counts."""
        default_ml = BALL_OF_5_MM_ML if self.by_network else SMALLEST_BY_SIGNAL_ML
        return default_ml if self.min_volume_ml is None else self.min_volume_ml

    def chosen_options(self) -> dict[str, float | None]:
        """The options of `analyze` that repeat the user's choices, and leave a default floor to the model."""
        is_default = self.floor_ml == replace(self, min_volume_ml=None).floor_ml
        return {"lesion_threshold": self.threshold, "min_lesion_ml": None if is_default else self.floor_ml}

    def __post_init__(self) -> None:
        if not (0 < self.threshold < 100 and 0 <= self.floor_ml < 1000):
            raise InputError(
                "The lesion threshold or the smallest lesion is out of range.",
                "Give a threshold between 0 and 100, and from 0 to 1000 ml.",
            )


def relative_signal(adc_um2_s: Volume, s0: Volume, muscle: Volume) -> Volume | None:
    """The computed b900 image as a multiple of muscle's at the same height; None if too little muscle is in view.

    Muscle's b900 is taken from its S0 and its known ADC, because the measured one lies near the noise floor.
    """
    grid = common_grid(adc_um2_s, s0, muscle)
    in_slices = [signal[inside & (signal > 0)] for signal, inside in zip(s0.array, muscle.array, strict=True)]
    counts = np.array([len(values) for values in in_slices], float)
    if counts.sum() * grid.voxel_ml < _FEWEST_MUSCLE_ML:
        return None
    logs = np.log([np.median(values) if len(values) else 1.0 for values in in_slices])
    sigma = _MUSCLE_PROFILE_MM / grid.spacing_mm[0]
    weight, total = (ndimage.gaussian_filter1d(each, sigma, mode="constant") for each in (counts, counts * logs))
    prior = 1e-3 * counts.mean()  # far from any muscle, the whole exam's level
    level = np.exp((total + prior * np.average(logs, weights=counts)) / (weight + prior)) * MUSCLE_B900_PER_S0
    signal = computed_dwi(adc_um2_s.array, s0.array, LESION_B_VALUE)
    return s0.with_array(np.divide(signal, level.astype(np.float32)[:, None, None], out=signal))


class LesionSearch:
    """One skeleton's voxels, ready to be searched at any threshold."""

    def __init__(self, maps: Mapping[str, Volume], skeleton: Voxels, marrow: Voxels | None = None) -> None:
        """`marrow` is where normal marrow is measured, if `skeleton` is too small a part for that."""
        self.skeleton = skeleton
        self._signal, self._adc = skeleton.values(maps["relative_signal"]), skeleton.values(maps["adc"])
        self._probability = np.full(len(skeleton), _NO_OPINION, np.float32)
        self._support = np.ones_like(self._probability)
        if "lesion_probability" in maps:
            # Where only the reader sees bone, the network has not looked for a lesion.
            is_judged = skeleton.values(maps["skeleton_probability"]) >= SKELETON_THRESHOLD
            judged = skeleton.values(maps["lesion_probability"])[is_judged]
            self._probability[is_judged] = self._support[is_judged] = judged
        # Normal marrow's ADC lies between fat's and tumour's, so it can be picked out however much disease there is.
        marrow = marrow or skeleton
        normal = marrow[_within(marrow.values(maps["adc"]), _NORMAL_MARROW_UM2_S)]
        self._marrow_signal = float(np.percentile(normal.values(maps["relative_signal"]), 75)) if normal else 0.0

    def find(self, rule: LesionRule) -> Voxels:
        grid = self.skeleton.grid
        chosen = np.flatnonzero((self._signal >= rule.threshold) & _within(self._adc, rule.adc_range_um2_s))
        candidates, brightness, probability = self.skeleton[chosen], self._signal[chosen], self._probability[chosen]
        neighbours, numbers = Neighbours(candidates), part_numbers(candidates)
        # Where bright marrow meets a disc or the canal, their mixture looks like tumour, but only as a thin sheet.
        viable = _within(self._adc[chosen], rule.core_adc_um2_s) & (probability >= _POSSIBLE)
        unlike_marrow = brightness >= rule.above_marrow * self._marrow_signal
        core = neighbours.opened(viable & unlike_marrow, block_of(_THIN_CORE_MM, grid))
        core |= neighbours.opened(viable, block_of(_SOLID_CORE_MM, grid))
        core |= probability >= _LIKELY

        edge = np.full(len(candidates), np.inf, brightness.dtype)  # a blurred edge lies at half its height
        core_numbers, core_brightness = numbers[core], brightness[core]
        for places in grouped(core_numbers):
            edge[core_numbers[places[0]]] = np.median(core_brightness[places]) / 2
        bright = brightness >= edge[numbers]
        inside = bright & neighbours.grown(core, RIM_VOXELS, through=bright)
        lesions = candidates[inside]
        numbers, fewest = part_numbers(lesions), rule.floor_ml / grid.voxel_ml
        counts, support = np.bincount(numbers), np.bincount(numbers, self._support[chosen][inside])
        needed = rule.least_support * min(rule.floor_ml, SMALLEST_BY_SIGNAL_ML) / grid.voxel_ml
        is_supported = support >= np.maximum(needed, rule.least_mean_probability * counts)
        return lesions[((counts >= fewest) & is_supported)[numbers]]


def _within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])
