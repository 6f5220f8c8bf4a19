"""Composing stations into one volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wbdwi.analysis.joins import log_signal_step, shift_voxels
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice, Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

MAX_EXTENT_MM = (12_000, 1_000, 1_000)
MAX_VOXELS = 500_000_000
_LEVELLED_GAP_MM = 20  # across a wider gap the facing slices show different anatomy


@dataclass(frozen=True, eq=False)
class Composition:
    images: dict[float, Volume]  # NaN where no station reaches
    station_numbers: Volume  # 1 for the lowest station; 0 where none reaches
    gains: list[float]
    shifts_mm: list[list[float]]  # L, P and S, by which each station was moved
    notices: list[Notice]


@dataclass(frozen=True, eq=False)
class _Placed:
    """A station on slices `start` to `stop` of the composed grid."""

    start: int
    stop: int
    images: dict[float, np.ndarray]

    @property
    def lowest_b(self) -> np.ndarray:
        return self.images[min(self.images)]


def compose(stations: Sequence[Station]) -> Composition:
    """Every voxel comes from one voxel of one station, times that station's gain, so its ADC is the station's own.

    The stations run from the feet to the head. The central one keeps its lattice and its signal scale.
    """
    central = (len(stations) - 1) // 2
    grid, placed = _place_all(stations, central)
    shifts_mm = _shifts_mm(placed, grid, central)
    if shifts_mm.any():
        grid, placed = _place_all(list(map(_moved, stations, shifts_mm)), central)
    notices = [notice for number, each in enumerate(stations, start=1) for notice in _missing_slices(each, number)]

    log_gains = [0.0]
    for number, (lower, upper) in enumerate(pairwise(placed), start=1):
        gap_mm = (upper.start - lower.stop) * grid.spacing_mm[0]
        join = f"stations {number} and {number + 1} (counted from the feet)"
        if gap_mm > 0:
            message = f"A gap of {gap_mm:.0f} mm lies between {join}. Disease there is not counted."
            notices.append(Notice("station-gap", message))
        step = log_signal_step(*_at_join(lower, upper)) if gap_mm <= _LEVELLED_GAP_MM else None
        if step is None:
            notices.append(Notice("station-gain", f"Signal could not be levelled between {join}. ADC is unaffected."))
        log_gains.append(log_gains[-1] + (step or 0.0))
    gains = np.exp(np.array(log_gains) - log_gains[central]).tolist()

    images = {b_value: np.full(grid.shape, np.nan, np.float32) for b_value in sorted(stations[0].images)}
    numbers = np.zeros(grid.shape, np.uint8)
    for index, (station, gain) in enumerate(zip(placed, gains, strict=True)):
        slab = slice(station.start, station.stop)
        taken = np.logical_and.reduce([np.isfinite(image) for image in station.images.values()])
        # The lower half of an overlap stays with the station below, wherever that has a voxel.
        half = max(placed[index - 1].stop - station.start, 0) // 2 if index else 0
        taken[:half] &= numbers[slab][:half] == 0
        numbers[slab][taken] = index + 1
        for b_value, image in images.items():
            np.multiply(station.images[b_value], np.float32(gain), out=image[slab], where=taken)
    return Composition(
        {b: Volume(image, grid) for b, image in images.items()},
        Volume(numbers, grid),
        gains,
        (shifts_mm.round(2) + 0).tolist(),
        notices,
    )


def _index_range(part: Grid, whole: Grid) -> tuple[np.ndarray, np.ndarray]:
    corners = whole.to_index(_snapped(part, whole).corners_mm(margin_voxels=0.5))
    return np.ceil(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)


def _snapped(part: Grid, whole: Grid) -> Grid:
    """Moved by under half a voxel onto the lattice, if its voxels are the lattice's: then none is lost or doubled."""
    if not Grid.from_steps(part.shape, whole.steps_mm, part.origin_mm).matches(part, 0.3):
        return part
    return whole.window(np.floor(whole.to_index(part.origin_mm) + 0.501), part.shape)


def _union_grid(grids: Sequence[Grid], central: Grid) -> Grid:
    starts, stops = zip(*(_index_range(grid, central) for grid in grids), strict=True)
    start = np.min(starts, axis=0)
    grid = central.window(start, np.max(stops, axis=0) - start)
    if (grid.size_mm > MAX_EXTENT_MM).any() or np.prod(grid.shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"The stations together span {grid}, which is too large for a body.",
            "Check the voxel sizes and positions in the files.",
        )
    return grid


def _place(station: Station, grid: Grid) -> _Placed:
    start, stop = (int(index[0]) for index in _index_range(station.grid, grid))
    slab, own = grid.window((start, 0, 0), (stop - start, *grid.shape[1:])), _snapped(station.grid, grid)
    images = {
        b_value: Volume(image.array, own).resampled(slab, nearest=True, fill=np.nan).array
        for b_value, image in station.images.items()
    }
    return _Placed(start, stop, images)


def _at_join(lower: _Placed, upper: _Placed) -> tuple[np.ndarray, np.ndarray]:
    """Each station's lowest-b image on the slices that they share, or else on the two that face each other."""
    start, stop = max(lower.start, upper.start), min(lower.stop, upper.stop)
    if stop <= start:
        return lower.lowest_b[-1:], upper.lowest_b[:1]
    return lower.lowest_b[start - lower.start :][: stop - start], upper.lowest_b[start - upper.start :][: stop - start]


def _shifts_mm(placed: Sequence[_Placed], grid: Grid, central: int) -> np.ndarray:
    """Without shared slices a shift cannot be told from the body's own slope, so none is made."""
    steps = [
        shift_voxels(*_at_join(lower, upper), grid.spacing_mm) if upper.start < lower.stop else np.zeros(3)
        for lower, upper in pairwise(placed)
    ]
    shifts = np.cumsum([np.zeros(3), *steps], axis=0)
    return (shifts - shifts[central]) @ grid.steps_mm.T


def _moved(station: Station, shift_mm: np.ndarray) -> Station:
    grid = Grid.from_steps(station.grid.shape, station.grid.steps_mm, station.grid.origin_mm + shift_mm)
    return Station({b_value: Volume(image.array, grid) for b_value, image in station.images.items()})


def _place_all(stations: Sequence[Station], central: int) -> tuple[Grid, list[_Placed]]:
    grid = _union_grid([station.grid for station in stations], stations[central].grid)
    return grid, [_place(station, grid) for station in stations]


def _missing_slices(station: Station, number: int) -> list[Notice]:
    empty = np.logical_or.reduce([np.isnan(image.array).all(axis=(1, 2)) for image in station.images.values()])
    if not empty.any():
        return []
    heights = ", ".join(f"{station.grid.slice_height_mm(int(index)):.0f}" for index in np.flatnonzero(empty))
    message = f"Station {number} lacks images at S = {heights} mm. Those slices have no ADC and count in no volume."
    return [Notice("missing-slices", message)]
