"""Composing stations into one volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wbdwi.analysis.joins import abutting_shift_voxels, histogram_matched, log_signal_step, shift_voxels
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice, Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

MAX_EXTENT_MM = (12_000, 1_000, 1_000)
MAX_VOXELS = 500_000_000
_LEVELLED_GAP_MM = 20  # across a wider gap the facing slices show different anatomy


@dataclass(frozen=True, eq=False)
class Composition[Contrast: (float, str)]:
    images: dict[Contrast, Volume]  # NaN where no station reaches
    station_numbers: Volume  # 1 for the lowest station; 0 where none reaches
    gains: list[float]
    shifts_mm: list[list[float]]  # L, P and S, by which each station was moved
    notices: list[Notice]


def compose[Contrast: (float, str)](
    stations: Sequence[Station[Contrast]], *, shift: bool = True, match_histograms: bool = False
) -> Composition[Contrast]:
    """Every voxel comes from one voxel of one station, times that station's gain, so its ADC is the station's own.

    The stations run from the feet to the head. The central one keeps its lattice and its signal scale.
    `match_histograms` evens out the joins further, in each image by itself: nothing may be measured on the result.
    """
    central = _central(stations)
    shifts_mm = _shifts_mm(stations) if shift else np.zeros((len(stations), 3))
    stations = list(map(_moved, stations, shifts_mm))
    grid = _union_grid(stations)
    steps: list[float]
    steps, notices = _level(stations, grid)
    log_gains = np.cumsum([0.0, *steps])
    gains = np.exp(log_gains - log_gains[central]).tolist()
    if match_histograms:
        stations, gains = _matched(stations, gains, grid), [1.0] * len(stations)

    images = {name: np.full(grid.shape, np.nan, np.float32) for name in sorted(stations[0].images)}
    numbers = np.zeros(grid.shape, np.uint8)
    spans = [_span(station, grid) for station in stations]
    for index, (station, span, gain) in enumerate(zip(stations, spans, gains, strict=True)):
        slab, placed = (
            slice(span.start, span.stop),
            {name: _placed(station.images[name], grid, span) for name in images},
        )
        taken = np.logical_and.reduce([np.isfinite(image) for image in placed.values()])
        # The lower half of an overlap stays with the station below, wherever that has a voxel.
        half = max(spans[index - 1].stop - span.start, 0) // 2 if index else 0
        taken[:half] &= numbers[slab][:half] == 0
        numbers[slab][taken] = index + 1
        for name, image in images.items():
            np.multiply(placed[name], np.float32(gain), out=image[slab], where=taken)
    volumes = {name: Volume(image, grid) for name, image in images.items()}
    return Composition(volumes, Volume(numbers, grid), gains, (shifts_mm.round(2) + 0).tolist(), notices)


def station_notices(stations: Sequence[Station]) -> list[Notice]:
    """What `compose` would warn of, from the slices at the joins alone."""
    return _level(stations, _union_grid(stations))[1]


def _level(stations: Sequence[Station], grid: Grid) -> tuple[list[float], list[Notice]]:
    """The log of the step in signal at each join."""
    notices = [notice for number, each in enumerate(stations, start=1) for notice in _missing_slices(each, number)]
    steps = []
    for number, (lower, upper) in enumerate(pairwise(stations), start=1):
        gap_mm = _gap(lower, upper, grid) * grid.spacing_mm[0]
        join = f"stations {number} and {number + 1} (counted from the feet)"
        if gap_mm > 0:
            message = f"A gap of {gap_mm:.0f} mm lies between {join}. Disease there is not counted."
            notices.append(Notice("station-gap", message))
        step = log_signal_step(*_guides(lower, upper, grid)) if gap_mm <= _LEVELLED_GAP_MM else None
        if step is None:
            notices.append(Notice("station-gain", f"Signal could not be levelled between {join}. ADC is unaffected."))
        steps.append(step or 0.0)
    return steps, notices


def _shifts_mm(stations: Sequence[Station]) -> np.ndarray:
    """In whole voxels, rounded once so that errors do not add up along the body. None is made across a gap."""
    grid, steps = _union_grid(stations), [np.zeros(3)]
    for lower, upper in pairwise(stations):
        gap = _gap(lower, upper, grid)
        estimate = shift_voxels if gap < 0 else abutting_shift_voxels
        steps.append(estimate(*_guides(lower, upper, grid, depth=2), grid.spacing_mm) if gap <= 0 else np.zeros(3))
    shifts = np.cumsum(steps, axis=0)
    return np.rint(shifts - shifts[_central(stations)]) @ grid.steps_mm.T


def _matched[Contrast: (float, str)](
    stations: Sequence[Station[Contrast]], gains: Sequence[float], grid: Grid
) -> list[Station[Contrast]]:
    """From the centre outwards, each station is matched to its inner neighbour."""
    matched: list[Station[Contrast]] = [
        Station({name: image.with_array(image.array * np.float32(gain)) for name, image in station.images.items()})
        for station, gain in zip(stations, gains, strict=True)
    ]
    central: int = _central(stations)
    for index in (*range(central + 1, len(stations)), *range(central - 1, -1, -1)):
        outwards = 1 if index > central else -1
        lower, upper = (matched[index - outwards], matched[index])[::outwards]
        if _gap(lower, upper, grid) * grid.spacing_mm[0] <= _LEVELLED_GAP_MM:
            for name, image in matched[index].images.items():
                inner, own = _at_join(lower.images[name], upper.images[name], grid)[::outwards]
                image.array[:] = histogram_matched(image.array, own, inner)
    return matched


def _central(stations: Sequence[Station]) -> int:
    return (len(stations) - 1) // 2


def _index_range(part: Grid, whole: Grid) -> tuple[np.ndarray, np.ndarray]:
    corners = whole.to_index(_snapped(part, whole).corners_mm(margin_voxels=0.5))
    return np.ceil(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)


def _snapped(part: Grid, whole: Grid) -> Grid:
    """Moved by under half a voxel onto the lattice, if its voxels are the lattice's: then none is lost or doubled."""
    if not Grid.from_steps(part.shape, whole.steps_mm, part.origin_mm).matches(part, 0.3):
        return part
    return whole.window(np.floor(whole.to_index(part.origin_mm) + 0.501), part.shape)


def _union_grid(stations: Sequence[Station]) -> Grid:
    central = stations[_central(stations)].grid
    starts, stops = zip(*(_index_range(station.grid, central) for station in stations), strict=True)
    start, stop = np.array(starts).min(axis=0), np.array(stops).max(axis=0)
    grid = central.window(start, stop - start)
    if (grid.size_mm > MAX_EXTENT_MM).any() or np.prod(grid.shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"The stations together span {grid}, which is too large for a body.",
            "Check the voxel sizes and positions in the files.",
        )
    return grid


def _span(part: Station | Volume, grid: Grid) -> range:
    """The slices of the composed grid that it reaches."""
    return range(*(int(index[0]) for index in _index_range(part.grid, grid)))


def _gap(lower: Station, upper: Station, grid: Grid) -> int:
    """In slices; negative where they overlap."""
    return _span(upper, grid).start - _span(lower, grid).stop


def _placed(image: Volume, grid: Grid, span: range) -> np.ndarray:
    slab = grid.window((span.start, 0, 0), (len(span), *grid.shape[1:]))
    return Volume(image.array, _snapped(image.grid, grid)).resampled(slab, nearest=True, fill=np.nan).array


def _at_join(lower: Volume, upper: Volume, grid: Grid, depth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Both on the slices that they share, or else on the `depth` slices of each that face the other."""
    below, above = _span(lower, grid), _span(upper, grid)
    shared = range(max(below.start, above.start), min(below.stop, above.stop))
    return _placed(lower, grid, shared or below[-depth:]), _placed(upper, grid, shared or above[:depth])


def _guides(lower: Station, upper: Station, grid: Grid, depth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The images that a join is judged by: the lowest b-value, or water and fat together."""
    names = [name for name in ("water", "fat") if name in lower.images] or [min(lower.images)]
    below, above = zip(*(_at_join(lower.images[name], upper.images[name], grid, depth) for name in names), strict=True)
    return np.sum(below, axis=0), np.sum(above, axis=0)


def _moved[Contrast: (float, str)](station: Station[Contrast], shift_mm: np.ndarray) -> Station[Contrast]:
    grid = station.grid
    grid = Grid.from_steps(grid.shape, grid.steps_mm, grid.origin_mm + shift_mm)
    return Station({name: Volume(image.array, grid) for name, image in station.images.items()})


def _missing_slices(station: Station, number: int) -> list[Notice]:
    grid, places = station.grid, []
    for axis, letter in enumerate("SPL"):  # the acquired slices may lie across any axis
        # A line through the centre finds the few slices worth a closer look.
        line = tuple(slice(None) if other == axis else length // 2 for other, length in enumerate(grid.shape))
        empty = {
            int(index)
            for image in station.images.values()
            for index in np.flatnonzero(np.isnan(image.array[line]))
            if np.isnan(image.array.take(index, axis)).all()
        }
        offsets_mm = (np.array(sorted(empty)) - (grid.shape[axis] - 1) / 2) * grid.steps_mm[2 - axis, axis]
        if empty:
            places.append(f"{letter} = {', '.join(f'{mm:z.0f}' for mm in grid.centre_mm[2 - axis] + offsets_mm)} mm")
    message = f"Station {number} lacks images at {'; '.join(places)}. Those slices have no ADC and count in no volume."
    return [Notice("missing-slices", message)] if places else []
