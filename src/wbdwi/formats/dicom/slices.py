"""Sorting a series' slices into stacks by where they lie, never by their numbers or names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Source
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.dicom.pixels import read_pixels
from wbdwi.formats.images import MAX_VOXELS
from wbdwi.formats.stacks import Stack

_TOLERANCE_MM = 0.15
_MOST_MISSING_IN_A_ROW = 3  # a longer hole is a gap between stations


@dataclass(frozen=True, eq=False)
class Slice:
    header: Header
    b_value: float
    shape: tuple[int, int]
    steps_mm: np.ndarray  # columns: to the next row, to the next column
    origin_mm: np.ndarray
    normal: np.ndarray
    height_mm: float  # along the normal


def read_slice(header: Header) -> Slice:
    cosines, origin = header.numbers("ImageOrientationPatient"), header.numbers("ImagePositionPatient")
    spacing = header.numbers("PixelSpacing")
    shape = (int(header.number("Rows") or 0), int(header.number("Columns") or 0))
    if (cosines.size, origin.size, spacing.size) != (6, 3, 2) or min(*shape, *spacing) <= 0 or not cosines.any():
        raise InputError(
            f"Series {header.text('SeriesNumber')} has an image with no position, orientation or pixel size.",
            "Export it again, without removing geometry.",
        )
    steps = np.column_stack([cosines[3:], cosines[:3]]) * spacing
    normal = np.cross(cosines[:3], cosines[3:])
    return Slice(header, vendors.b_value(header) or 0.0, shape, steps, origin, normal, float(origin @ normal))


def stacks_of_series(slices: Sequence[Slice], source: Source, nominal_b: Mapping[float, float]) -> list[Stack]:
    order = int(slices[0].header.number("SeriesNumber") or 0)
    stacks = []
    for plane in _same_plane_groups(slices):
        step_mm = _slice_step_mm(plane)
        volumes: dict[tuple[float, tuple[float, ...]], list[Slice]] = defaultdict(list)
        for each in plane:
            volumes[nominal_b[each.b_value], vendors.direction(each.header)].append(each)
        runs = [(b_value, run) for b_value, members in _for_trace(volumes, source) for run in _runs(members, step_mm)]
        for b_value, run in runs:
            first, last = _station_ends(run, [other for _, other in runs], step_mm)
            count = round((last.height_mm - first.height_mm) / step_mm) + 1
            step = (last.origin_mm - first.origin_mm) / (count - 1) if count > 1 else first.normal * step_mm
            grid = Grid.from_steps((count, *first.shape), np.column_stack([step, first.steps_mm]), first.origin_mm)
            if np.prod(grid.shape, dtype=float) > MAX_VOXELS:
                raise InputError(f"{source.label} is too large: {grid}.", "Check that it is an MR series.")
            stacks.append(Stack(b_value, grid.canonical(), source, order, partial(_load, run, grid)))
    return stacks


def _for_trace(
    volumes: Mapping[tuple[float, tuple[float, ...]], list[Slice]], source: Source
) -> Iterator[tuple[float, list[Slice]]]:
    """The acquired directions where there are three; beside them, a volume without one may be any derived image."""
    for b_value in {b_value for b_value, _ in volumes}:
        directed = [members for (other, direction), members in volumes.items() if other == b_value and direction]
        trace = volumes.get((b_value, ()))
        if len(directed) == 2 and not trace and b_value > 100:
            raise InputError(
                f"{source.label} has two gradient directions at b = {b_value:g}, which make no trace image.",
                "Export all directions, or the trace series.",
            )
        for members in [trace] if trace and len(directed) < 3 else directed:
            yield b_value, members


def _same_plane_groups(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Slices with one matrix and tilt, and in line with each other."""
    groups: list[list[Slice]] = []
    for each in slices:
        for group in groups:
            first = group[0]
            sideways = each.origin_mm - first.origin_mm - (each.height_mm - first.height_mm) * first.normal
            tilt = np.abs(each.steps_mm - first.steps_mm).max() * max(each.shape)
            if each.shape == first.shape and max(np.abs(sideways).max(), tilt) < 2 * _TOLERANCE_MM:
                group.append(each)
                break
        else:
            groups.append([each])
    return groups


def _slice_step_mm(plane: Sequence[Slice]) -> float:
    """The usual distance between neighbours. Thickness is not spacing, so it serves a lone slice only."""
    gaps = np.diff(np.sort([each.height_mm for each in plane]))
    gaps = np.sort(gaps[gaps > _TOLERANCE_MM])
    if not gaps.size:
        return abs(plane[0].header.number("SpacingBetweenSlices") or plane[0].header.number("SliceThickness") or 1.0)
    alike = np.searchsorted(gaps, gaps + _TOLERANCE_MM) - np.arange(len(gaps))
    start = int(alike.argmax())
    return float(gaps[start : start + alike[start]].mean())


def _runs(slices: Sequence[Slice], step_mm: float) -> list[list[Slice]]:
    """Evenly spaced runs. One series may hold several stations, and these may overlap."""
    ordered = sorted(slices, key=lambda each: each.height_mm)
    levels = np.cumsum(np.diff([each.height_mm for each in ordered], prepend=-np.inf) > _TOLERANCE_MM)
    runs: list[list[Slice]] = []
    for _, members in groupby(zip(levels, ordered, strict=True), key=lambda pair: pair[0]):
        waiting = [each for _, each in members]
        open_runs = [
            run for run in runs if 0 < _steps_between(run[-1], waiting[0], step_mm) <= _MOST_MISSING_IN_A_ROW + 1
        ]
        while waiting and open_runs:
            pairs = [(run, each) for run in open_runs for each in waiting]
            run, each = pairs[0] if len(pairs) == 1 else min(pairs, key=lambda p: _distance_in_scan(p[0][-1], p[1]))
            run.append(each)
            open_runs.remove(run)
            waiting.remove(each)
        runs += [[each] for each in waiting]
    return runs


def _steps_between(lower: Slice, upper: Slice, step_mm: float) -> int:
    """0 unless they are a whole number of steps apart."""
    distance = upper.height_mm - lower.height_mm
    steps = round(distance / step_mm)
    return steps if abs(distance - steps * step_mm) < _TOLERANCE_MM else 0


def _distance_in_scan(first: Slice, second: Slice) -> tuple[float, ...]:
    """Where stations overlap, position cannot tell them apart; the time of acquisition can."""

    def moment(each: Slice) -> np.ndarray:
        clock = each.header.number("AcquisitionTime") or 0
        seconds = clock // 10000 * 3600 + clock // 100 % 100 * 60 + clock % 100
        return np.array([seconds, *(each.header.number(tag) or 0 for tag in ("AcquisitionNumber", "InstanceNumber"))])

    return tuple(np.abs(moment(first) - moment(second)))


def _station_ends(run: Sequence[Slice], runs: Sequence[Sequence[Slice]], step_mm: float) -> tuple[Slice, Slice]:
    """A b-value that lacks its end slices takes the ends of the others."""
    reach_mm = (_MOST_MISSING_IN_A_ROW + 0.5) * step_mm

    def is_near(first: Slice, second: Slice) -> bool:
        distance = abs(first.height_mm - second.height_mm)
        return distance < _TOLERANCE_MM or (distance < reach_mm and _steps_between(first, second, step_mm) != 0)

    alike = [other for other in runs if is_near(run[0], other[0]) and is_near(run[-1], other[-1])]
    ends = sorted((end for other in alike for end in (other[0], other[-1])), key=lambda each: each.height_mm)
    return ends[0], ends[-1]


def _load(run: Sequence[Slice], grid: Grid) -> np.ndarray:
    array = np.full(grid.shape, np.nan, np.float32)
    for each, index in zip(run, grid.to_index([each.origin_mm for each in run])[:, 0], strict=True):
        array[round(index)] = read_pixels(each.header)
    return Volume(array, grid).canonical().array
