"""Sorting a series' slices into stacks by where they lie, never by their numbers or names."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, groupby, pairwise, product
from operator import mul

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.classify import Image
from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.image_checks import MAX_VOXELS

_TOLERANCE_MM = 0.15
_MOST_MISSING_IN_A_ROW = 3  # a longer hole is a gap between stations
_FEWEST_FOR_A_STEP = 3
_ORDER_OF_SCAN = ("StackID", "AcquisitionTime", "AcquisitionNumber", "InstanceNumber")


@dataclass(frozen=True, eq=False)
class Plane:
    """A matrix, pixel size and tilt, which many slices share."""

    shape: tuple[int, int]
    steps_mm: np.ndarray  # columns: to the next row, to the next column
    normal: tuple[float, ...]
    axis: int  # the patient axis nearest to the normal


@dataclass(eq=False, slots=True)
class Slice:
    image: Image
    plane: Plane
    origin_mm: tuple[float, ...]
    height_mm: float  # along the normal
    moment: np.ndarray | None = None  # in the order of the scan, once it is asked for


def read_slice(image: Image) -> Slice:
    header = image.header
    origin = header.numbers("ImagePositionPatient")
    plane = _plane(*map(header.numbers, ("ImageOrientationPatient", "PixelSpacing", "Rows", "Columns")))
    if plane is None or len(origin) != 3:
        raise InputError(
            f"Series {header.text('SeriesNumber')} has an image with no position, orientation or pixel size.",
            "Export it again, without removing geometry.",
        )
    return Slice(image, plane, origin, sum(map(mul, origin, plane.normal)))


def volumes_of_series[Contrast: (float, str)](
    slices: Sequence[Slice], contrast_of: Callable[[Image], Contrast], label: str
) -> Iterator[tuple[Contrast, list[Slice], Grid]]:
    """Each evenly spaced run of one contrast and gradient direction, with its grid in the files' own axes."""
    for plane in _same_plane_groups(slices):
        volumes: dict[tuple[Contrast, tuple[float, ...]], list[Slice]] = defaultdict(list)
        for each in plane:
            direction = () if each.image.b_value is None else vendors.direction(each.image.header)
            volumes[contrast_of(each.image), direction].append(each)
        for step_mm, runs in _runs_by_step(list(_for_trace(volumes, label)), label).items():
            for contrast, run in runs:
                grid = _grid(*_station_ends(run, [other for _, other in runs], step_mm), step_mm)
                if math.prod(grid.shape) > MAX_VOXELS:
                    raise InputError(f"{label} is too large: {grid}.", "Check that it is an MR series.")
                yield contrast, run, grid


def load(run: Sequence[Slice], grid: Grid, read_pixels: Callable[[Header], np.ndarray]) -> np.ndarray:
    """With canonical axes, and NaN for a slice that is missing."""
    array = np.empty(grid.shape, np.float32)
    indices = np.rint(grid.to_index([each.origin_mm for each in run])[:, 0]).astype(int).tolist()
    for each, index in zip(run, indices, strict=True):
        array[index] = read_pixels(each.image.header)
    array[list(set(range(len(array))).difference(indices))] = np.nan
    return Volume(array, grid).canonical().array


def _grid(first: Slice, last: Slice, step_mm: float) -> Grid:
    count = round((last.height_mm - first.height_mm) / step_mm) + 1
    length = np.subtract(last.origin_mm, first.origin_mm)
    step = length / (count - 1) if count > 1 else np.multiply(first.plane.normal, step_mm)
    return Grid.from_steps((count, *first.plane.shape), np.column_stack([step, first.plane.steps_mm]), first.origin_mm)


@lru_cache
def _plane(cosines: tuple[float, ...], spacing: tuple[float, ...], *size: tuple[float, ...]) -> Plane | None:
    rows, columns = (int(each[0]) if each else 0 for each in size)
    if (len(cosines), len(spacing)) != (6, 2) or min(rows, columns, *spacing) <= 0 or not any(cosines):
        return None
    normal = np.cross(cosines[:3], cosines[3:])
    steps_mm = np.column_stack([cosines[3:], cosines[:3]]) * spacing
    return Plane((rows, columns), steps_mm, tuple(normal.tolist()), int(np.abs(normal).argmax()))


def _for_trace[Contrast: (float, str)](
    volumes: Mapping[tuple[Contrast, tuple[float, ...]], list[Slice]], label: str
) -> Iterator[tuple[Contrast, list[Slice]]]:
    """The acquired directions where there are three; beside them, a volume without one may be any derived image."""
    for contrast in sorted({contrast for contrast, _ in volumes}):
        directed = [members for (other, direction), members in volumes.items() if other == contrast and direction]
        trace = volumes.get((contrast, ()))
        if len(directed) == 2 and not trace and float(contrast) > 100:
            raise InputError(
                f"{label} has two gradient directions at b = {contrast:g}, which make no trace image.",
                "Export all directions, or the trace series.",
            )
        for members in [trace] if trace and len(directed) < 3 else directed:
            yield contrast, members


def _same_plane_groups(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Slices with one matrix and tilt, and in line with each other."""
    groups: list[list[Slice]] = []
    for each in slices:
        if group := next((group for group in groups if _in_line(group[0], each)), None):
            group.append(each)
        else:
            groups.append([each])
    return groups


def _in_line(first: Slice, second: Slice) -> bool:
    plane, other, rise = first.plane, second.plane, second.height_mm - first.height_mm
    sideways = max(
        [abs(b - a - rise * n) for a, b, n in zip(first.origin_mm, second.origin_mm, plane.normal, strict=True)]
    )
    tilt = 0 if plane is other else np.abs(plane.steps_mm - other.steps_mm).max() * max(plane.shape)
    return plane.shape == other.shape and max(sideways, tilt) < 2 * _TOLERANCE_MM


def _runs_by_step[Contrast: (float, str)](
    volumes: Sequence[tuple[Contrast, list[Slice]]], label: str
) -> dict[float, list[tuple[Contrast, list[Slice]]]]:
    """One of the stations in a series may have a slice spacing of its own."""
    step_mm = _slice_step_mm([members for _, members in volumes])
    found: dict[float, list[tuple[Contrast, list[Slice]]]] = defaultdict(list)
    for contrast, members in volumes:
        runs = _runs(members, step_mm)
        strays = [each for run in runs if not _has_neighbours(run, step_mm) for each in run]
        if len(strays) >= _FEWEST_FOR_A_STEP:
            own_mm = round(_slice_step_mm([strays]), 3)
            own = [run for run in _runs(members, own_mm, most_missing=0) if len(run) >= _FEWEST_FOR_A_STEP]
            own = [run for run in own if not set(strays).isdisjoint(run)]
            found[own_mm] += [(contrast, run) for run in own]
            runs = _runs([each for each in members if not any(each in run for run in own)], step_mm)
        _require_told_apart(runs, label)
        found[step_mm] += [(contrast, run) for run in runs]
    return found


def _has_neighbours(run: Sequence[Slice], step_mm: float) -> bool:
    return any(_steps_between(lower, upper, step_mm) == 1 for lower, upper in pairwise(run))


def _slice_step_mm(volumes: Sequence[Sequence[Slice]]) -> float:
    """The usual distance between neighbours of one contrast. Thickness is not spacing, so serves a lone slice only."""
    gaps = np.concatenate([np.diff(np.sort([each.height_mm for each in members])) for members in volumes])
    gaps = np.sort(gaps[gaps > _TOLERANCE_MM])
    if not gaps.size:
        header = volumes[0][0].image.header
        return abs(header.number("SpacingBetweenSlices") or header.number("SliceThickness") or 1.0)
    alike = np.searchsorted(gaps, gaps + _TOLERANCE_MM) - np.arange(len(gaps))
    start = int(alike.argmax())
    return float(gaps[start : start + alike[start]].mean())


def _runs(slices: Sequence[Slice], step_mm: float, most_missing: int = _MOST_MISSING_IN_A_ROW) -> list[list[Slice]]:
    """Evenly spaced runs. One series may hold several stations, and these may overlap."""
    ordered = sorted(slices, key=lambda each: each.height_mm)
    levels = np.cumsum(np.diff([each.height_mm for each in ordered], prepend=-np.inf) > _TOLERANCE_MM).tolist()
    runs: list[list[Slice]] = []
    for _, members in groupby(zip(levels, ordered, strict=True), key=lambda pair: pair[0]):
        waiting = [each for _, each in members]
        open_runs = [run for run in runs if 0 < _steps_between(run[-1], waiting[0], step_mm) <= most_missing + 1]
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
    """Where stations overlap, position cannot tell them apart; their stack or time of acquisition can."""
    return tuple(np.abs(_moment(first) - _moment(second)))


def _moment(each: Slice) -> np.ndarray:
    if each.moment is None:
        stack, clock, *counts = (each.image.header.number(keyword) or 0 for keyword in _ORDER_OF_SCAN)
        seconds = clock // 10000 * 3600 + clock // 100 % 100 * 60 + clock % 100
        each.moment = np.array([stack, seconds, *counts])
    return each.moment


def _require_told_apart(runs: Sequence[Sequence[Slice]], label: str) -> None:
    """A guess could fit one station's low b-value with its neighbour's high one, which has another gain."""
    for pair in combinations(runs, 2):
        (low, high), (other_low, other_high) = ((run[0].height_mm, run[-1].height_mm) for run in pair)
        is_repeat = max(abs(low - other_low), abs(high - other_high)) < _TOLERANCE_MM
        if is_repeat or all(abs(a.height_mm - b.height_mm) > _TOLERANCE_MM for a, b in product(*pair)):
            continue
        first, second = (np.array(list(map(_moment, run))) for run in pair)
        is_apart = ((first.max(axis=0) < second.min(axis=0)) | (second.max(axis=0) < first.min(axis=0))).any()
        is_in_order = all(abs(np.sign(np.diff(each[:, -1])).sum()) == len(each) - 1 for each in (first, second))
        if not (is_apart or is_in_order):
            raise InputError(
                f"{label} holds overlapping stations, and nothing in the headers says which slice is of which.",
                "Export a series for each station, or keep the acquisition times.",
            )


def _station_ends(run: Sequence[Slice], runs: Sequence[Sequence[Slice]], step_mm: float) -> tuple[Slice, Slice]:
    """A b-value that lacks its end slices takes the ends of the others."""
    reach_mm = (_MOST_MISSING_IN_A_ROW + 0.5) * step_mm

    def is_near(first: Slice, second: Slice) -> bool:
        distance = abs(first.height_mm - second.height_mm)
        return distance < _TOLERANCE_MM or (distance < reach_mm and _steps_between(first, second, step_mm) != 0)

    alike = [other for other in runs if is_near(run[0], other[0]) and is_near(run[-1], other[-1])]
    ends = sorted((end for other in alike for end in (other[0], other[-1])), key=lambda each: each.height_mm)
    return ends[0], ends[-1]
