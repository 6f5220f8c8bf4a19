"""Whether the images behave as DWI must, whatever their headers say. It catches faults that nobody has foreseen.

The limits are wide: noise, fat, fluid, perfusion and movement must never fail a sound exam.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from wbdwi.analysis.diffusion import MM2_PER_UM2, fit_adc
from wbdwi.core.errors import InputError
from wbdwi.core.exam import SAMPLE, Exam, Station, b_list

_BLOCK_MM = 8.0
_SLICES = 12
_FEWEST_BLOCKS = 30
_LEAST_STRUCTURE = 0.3  # correlation between neighbouring blocks; real exams have over 0.7, and noise has none
_NARROW_STEP_B, _WIDE_STEP_B = 100, 300
_TISSUE_ADC_UM2_S = (400, 3300)
_OIL_ADC_UM2_S = 50
_FLUID_ADC_UM2_S = 2000
# Natural logs of signal ratios.
_DRIFT, _BULGE, _PERFUSION, _UNLIKE = 0.06, 0.12, 0.4, 0.6
_LEAST_OWN_DECAY = 0.2  # of the mean over directions; across its fibres, muscle has 0.4 or more
_MOST_CLIPPED_ML = 2.0
_FEWEST_LEVELS = 100  # dim images of whole numbers have many voxels at every value
_MOST_FROM_SCANNER = 0.15
_FEWEST_COMPARED = 200
_CHECK_B_VALUES = (
    "Check that each image has its own b-value (the order of a .bval, a file's name), and that none was rescaled or "
    "is of another scan. If in doubt, export the DICOM again, keeping the vendor's private tags."
)


def physical_faults(exam: Exam) -> Iterator[InputError]:
    """The first that each station shows."""
    tissues = {number: each for number, each in enumerate(map(_Tissue, exam.stations), start=1) if each.is_seen}
    with_water = [number for number, tissue in tissues.items() if not tissue.flatness()]
    for number, tissue in tissues.items():
        if with_water and not with_water[0] <= number <= with_water[-1]:  # only air and fat, as beyond the feet
            cause, fault = tissue.rise(), None
        else:
            fault = _clipping(tissue.station)
            cause = tissue.rise() or tissue.steepness() or tissue.mismatch() or tissue.odd_volume()
            cause = cause or tissue.flatness() or tissue.bulge()
        if fault := fault or ((cause, _CHECK_B_VALUES) if cause else _disagreement(tissue.station)):
            yield InputError(f"In station {number}, {fault[0]}, so ADC would be wrong.", fault[1])


def difference_from_scanner(station: Station[float]) -> float:
    """The median relative difference in bright tissue; 0 without a scanner map.

    A scanner may leave out the b-values that perfusion or kurtosis bend, so the nearest such fit counts.
    """
    if station.scanner_adc_um2_s is None or len(station.images) < 2:
        return 0.0
    signals = {b_value: image.array[SAMPLE] for b_value, image in station.images.items()}
    theirs, high = station.scanner_adc_um2_s.array[SAMPLE], signals[max(signals)]
    compared = (theirs > 300) & (np.min(list(signals.values()), axis=0) > 0)
    if np.count_nonzero(compared) < _FEWEST_COMPARED:
        return 0.0
    compared &= high >= np.percentile(high[compared], 75)
    differences = [
        float(np.median(fit_adc({b: signals[b][compared] for b in fitted})[0] / theirs[compared])) - 1
        for fitted in _usual_fits(sorted(signals))
    ]
    return min(differences, key=abs)


def _usual_fits(b_values: Sequence[float]) -> Iterator[Sequence[float]]:
    for first, last in combinations(range(len(b_values)), 2):
        if all(b < 200 for b in b_values[:first]) and all(b > 1000 for b in b_values[last + 1 :]):
            yield b_values[first : last + 1]


class _Tissue:
    """A station's signal in blocks, which average out noise. Each check gives its cause, or None."""

    def __init__(self, station: Station[float]) -> None:
        self.station, self.b_values = station, sorted(station.images)
        blocks = np.array([_blocks(station.images[b].array, station.grid.spacing_mm) for b in self.b_values])
        signals = blocks.reshape(len(blocks), -1)
        signals = signals[:, (signals > 0).all(axis=0) & np.isfinite(signals).all(axis=0)]
        noisy = list(map(_is_noise, blocks))
        self.is_seen, self.is_clear = signals.shape[1] >= _FEWEST_BLOCKS and not all(noisy), not any(noisy)
        if self.is_seen:
            self.everywhere = np.log(signals)
            measured = blocks[:, np.isfinite(blocks).all(axis=0)]
            self.totals = np.log(measured.clip(0).sum(axis=1))  # which movement hardly alters
            self.bright = self.everywhere[:, _is_bright(signals.mean(axis=0))]
            changes = np.ptp(self.bright, axis=0)
            self.watery = self.bright[:, changes >= np.median(changes)]  # fat hardly decays, and so shows no fault

    def rise(self) -> str | None:
        rises = np.median(np.diff(self.watery, axis=0), axis=1)
        for (low, high), rise, overall in zip(pairwise(self.b_values), rises, np.diff(self.totals), strict=True):
            if rise > _DRIFT and overall > _DRIFT / 3:
                return f"tissue is brighter at b = {high:g} than at b = {low:g}"
        return None

    def mismatch(self) -> str | None:
        for (low, high), rises in zip(pairwise(self.b_values), np.diff(self.bright, axis=0), strict=True):
            if not rises.any() and high - low >= _WIDE_STEP_B:
                return f"b = {low:g} and b = {high:g} are the same image"
            if high - low <= _NARROW_STEP_B and self.is_clear and np.median(np.abs(rises)) > _UNLIKE:
                return f"b = {low:g} and b = {high:g} do not show the same anatomy in the same contrast"
        return None

    def odd_volume(self) -> str | None:
        """Among the directions and repeats of a b-value, one that has the signal of another."""
        levels = _volume_levels(self.station)
        for low, high in combinations(sorted(levels), 2):
            decay, least = levels[low].mean() - levels[high].mean(), levels[low].min() - levels[high].max()
            if high >= max(2 * low, low + _WIDE_STEP_B) and decay > 0.2 and least < _LEAST_OWN_DECAY * decay:
                return f"a volume of b = {high:g} is as bright as one of b = {low:g}"
        return None

    def steepness(self) -> str | None:
        most = _TISSUE_ADC_UM2_S[1] * MM2_PER_UM2
        for (low, upper), (high, lower) in combinations(zip(self.b_values, self.bright, strict=True), 2):
            decay = np.median(upper - lower)
            if decay > most * (high - low) + (_PERFUSION if low < 50 else _PERFUSION / 2):
                return f"signal falls from b = {low:g} to b = {high:g} faster than in free water"
        return None

    def flatness(self) -> str | None:
        least = _TISSUE_ADC_UM2_S[0] * MM2_PER_UM2
        span = min(self.b_values[-1] - self.b_values[0], 1000)  # beyond it, the noise floor may stop the decay
        if span < _WIDE_STEP_B:
            return None
        bright, everywhere = ((logs[0] - logs[-1]) / span for logs in (self.bright, self.everywhere))
        # Where fat was not suppressed it is all that is bright, and water shows among the rest.
        if np.percentile(bright, 90) >= least or np.percentile(everywhere, 90) >= 1.25 * least:
            return None
        # Three directions that all show no decay are not mislabelled: they are of an oil phantom.
        is_directional = any(len(each) >= 3 for each in self.station.volume_samples.values())
        if is_directional and np.percentile(np.abs(bright), 90) < _OIL_ADC_UM2_S * MM2_PER_UM2:
            return None
        return f"signal hardly falls from b = {self.b_values[0]:g} to b = {self.b_values[-1]:g}, as if all were fat"

    def bulge(self) -> str | None:
        """A mixture of tissues, and noise, can only slow the decay as b grows."""
        for index in range(len(self.b_values) - 2):
            three = slice(index, index + 3)
            low, middle, high = self.b_values[three]
            over_chord = np.array([middle - high, high - low, low - middle]) / (high - low)
            if np.median(over_chord @ self.watery[three]) > _BULGE and over_chord @ self.totals[three] > _BULGE / 3:
                return f"the signals at b = {b_list((low, middle, high))} lie on no curve of decay"
        return None


def _blocks(array: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    slices = array[:: max(len(array) // _SLICES, 1)]
    rows, columns = np.minimum(np.rint(_BLOCK_MM / spacing_mm[1:]), np.array(array.shape[1:]) // 8).clip(1).astype(int)
    down, across = array.shape[1] // rows, array.shape[2] // columns
    strips = slices[:, : down * rows, : across * columns].reshape(-1, down, rows, across, columns).sum(axis=2)
    return strips.sum(axis=3) / np.float32(rows * columns)


def _is_noise(blocks: np.ndarray) -> bool:
    """Neighbours differ as much as any two blocks do."""
    blocks = np.nan_to_num(blocks).astype(float)
    return bool(np.square(np.diff(blocks)).sum() > 2 * (1 - _LEAST_STRUCTURE) * blocks.var() * blocks[..., 1:].size)


def _is_bright(signal: np.ndarray) -> np.ndarray:
    return signal >= min(signal.mean(), np.percentile(signal, 90))


def _volume_levels(station: Station[float]) -> Mapping[float, np.ndarray]:
    """For each b-value, the log of each volume's mean signal in tissue."""
    if not station.volume_samples:
        return {}
    means = {b_value: image.array[SAMPLE] for b_value, image in station.images.items()}
    samples = {b_value: np.array(station.volume_samples.get(b_value, [mean])) for b_value, mean in means.items()}
    total = np.sum(list(means.values()), axis=0)
    tissue = np.min(list(means.values()), axis=0) > 0
    if not tissue.any():
        return {}
    tissue[tissue] = _is_bright(total[tissue])
    return {b_value: np.log(each[:, tissue].mean(axis=1)) for b_value, each in samples.items()}


def _clipping(station: Station[float]) -> tuple[str, str] | None:
    """Clipped fluid does no harm: its ADC stays above that of any disease."""
    signals = {b_value: image.array[::2, ::2, ::2] for b_value, image in sorted(station.images.items())}
    voxel_ml = 8 * station.grid.voxel_ml
    for b_value, signal in signals.items():
        top = float(np.fmax.reduce(signal, axis=None))
        at_top = signal == top
        if np.count_nonzero(at_top) < max(_MOST_CLIPPED_ML / voxel_ml, 5):
            continue
        there = {b: each[at_top] for b, each in signals.items()}
        is_tissue = fit_adc(there)[0] < _FLUID_ADC_UM2_S if len(there) > 1 else at_top
        clipped_ml = np.count_nonzero(is_tissue) * voxel_ml
        others = [each for b, each in there.items() if abs(b - b_value) >= _WIDE_STEP_B]
        if clipped_ml >= _MOST_CLIPPED_ML and _is_ceiling(top, signal, others):
            return (
                f"about {clipped_ml:.0f} ml of bright tissue is clipped at {top:g}, the top of the pixels' range at "
                f"b = {b_value:g}",
                "Export or convert the images again with all their bits. If the scanner clipped them, reconstruct "
                "them with a lower scale factor.",
            )
    return None


def _is_ceiling(top: float, signal: np.ndarray, others: Sequence[np.ndarray]) -> bool:
    """Voxels pile up at it, although they differ in `others`, or stay at it there. Not so in a uniform phantom."""
    count = np.count_nonzero(signal == top)
    below = np.unique(signal[(signal > 0.5 * top) & (signal < top)], return_counts=True)[1][-10:]
    is_piled_up = len(below) == 10 and count > 5 * np.median(below)
    if any(abs(top + 1 - 2**bits) < 0.1 for bits in range(8, 17)):
        return bool(is_piled_up or len(below) < 10)
    if (top < _FEWEST_LEVELS and top.is_integer()) or count > signal.size / 2:
        return False
    return any((each == top).all() or (is_piled_up and np.ptp(each) > 0.02 * top) for each in others)


def _disagreement(station: Station[float]) -> tuple[str, str] | None:
    if abs(difference := difference_from_scanner(station)) <= _MOST_FROM_SCANNER:
        return None
    return (
        f"the fit differs from the scanner's own ADC map by {difference:+.0%}",
        f"{_CHECK_B_VALUES} If the map is of another scan, remove it.",
    )
