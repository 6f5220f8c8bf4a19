"""Warnings about how the DWI was acquired. They look at a sample of voxels, and take no time."""

import numpy as np

from wbdwi.analysis.physics import difference_from_scanner
from wbdwi.core.exam import SAMPLE, Exam, Notice, Station

_LOW_B, _HIGH_B = (50, 100), (800, 1000)
_THICKEST_SLICE_MM = 7.0
_LONGEST_ECHO_MS = 95
_FEWEST_VOXELS = 200
_LEAST_ABOVE_FLOOR = 1.25  # below it, a lesion three times as bright as this tissue reads a tenth too low
_MOST_ADC_DIFFERENCE = 0.1


def quality_notices(exam: Exam) -> list[Notice]:
    notices = []
    if departures := _departures(exam):
        message = (
            f"The protocol departs from the whole-body DWI guidelines: {'; '.join(departures)}. "
            "Published ADC limits may not apply."
        )
        notices.append(Notice("protocol", message))
    if len(exam.b_values) < 2:
        return notices
    numbered = list(enumerate(exam.stations, start=1))
    if noisy := [str(number) for number, each in numbered if signal_over_floor(each) < _LEAST_ABOVE_FLOOR]:
        message = (
            f"In station {', '.join(noisy)}, most tissue at b = {exam.b_values[-1]:g} lies at the noise floor. "
            "ADC reads too low there, most of all where it is high, as in treated lesions."
        )
        notices.append(Notice("noise-floor", message))
    for number, station in numbered:
        if abs(difference := difference_from_scanner(station)) > _MOST_ADC_DIFFERENCE:
            message = (
                f"In station {number}, the fitted ADC differs from the scanner's own map by {difference:+.0%}. "
                "Scanners filter, weight and choose b-values in their own ways: do not compare the two."
            )
            notices.append(Notice("adc-disagrees", message))
    return notices


def signal_over_floor(station: Station[float]) -> float:
    """The usual tissue's signal at the highest b, over that of voxels which show nothing even at the lowest."""
    low, high = (station.images[pick(station.images)].array[SAMPLE] for pick in (min, max))
    measured = (low > 0) & (high > 0)  # scanners often set the air to zero
    if np.count_nonzero(measured) < _FEWEST_VOXELS:
        return np.inf
    low, high = low[measured], high[measured]
    dark = low <= np.percentile(low, 10)
    floor = high[dark].mean()
    if low[dark].mean() > 1.3 * floor:  # even the darkest voxels decay, so the floor lies out of sight below them
        return np.inf
    return float(np.median(high[low >= low.mean()]) / floor)


def _departures(exam: Exam) -> list[str]:
    low, high = exam.b_values[0], exam.b_values[-1]
    spacings_mm = np.max([station.grid.spacing_mm for station in exam.stations], axis=0)
    step_mm = spacings_mm.max()
    echo_ms, thickness_mm = (float(exam.scanner.get(key) or 0) for key in ("echo_time_ms", "slice_thickness_mm"))
    checks = {
        f"the lowest b is {low:g}, not {_LOW_B[0]} to {_LOW_B[1]}": low < high and not _near(low, _LOW_B),
        f"the highest b is {high:g}, not {_HIGH_B[0]} to {_HIGH_B[1]}": not _near(high, _HIGH_B),
        "the slices are not axial": step_mm > 1.2 * spacings_mm[0],
        f"the slices are {step_mm:.1f} mm apart, not about 5": step_mm > _THICKEST_SLICE_MM + 0.05,
        f"there are gaps between the {thickness_mm:g} mm slices": 0 < 1.05 * thickness_mm < step_mm,
        f"the echo time is {echo_ms:.0f} ms, not under {_LONGEST_ECHO_MS}": echo_ms >= _LONGEST_ECHO_MS,
        "fat is suppressed spectrally, not by STIR": exam.scanner.get("fat_suppression") == "spectral",
    }
    return [text for text, departs in checks.items() if departs]


def _near(b_value: float, limits: tuple[int, int]) -> bool:
    return 0.9 * limits[0] <= b_value <= 1.05 * limits[1]
