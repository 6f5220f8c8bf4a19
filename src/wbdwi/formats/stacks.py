"""Which stacks of slices, whatever file they came from, make up each station."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wbdwi.core.exam import SAMPLE, Source
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

PLANES = ("sagittal", "coronal", "axial")  # by the patient axis of their normal
HIGHEST_LOW_B = 100
_SAME_PLACE_MM = 0.3
_NEAR_PLACE_MM = 5.0
_SAME_ECHO_MS = 0.5
_REPEAT_OVERLAP = 0.7  # sharing more of its length than this, a station is another scan of the same place


class Setting(NamedTuple):
    """Images that differ in any of these are never fitted or composed together."""

    frame_of_reference: str = ""
    echo_time_ms: int = 0  # 0 if unknown
    plane: str = ""
    composed: bool = False


@dataclass(frozen=True, eq=False)
class Stack[Contrast: (float, str)]:
    """One contrast at one place. `load` gives its voxels as float32, and is called only if it is used."""

    contrast: Contrast
    grid: Grid
    source: Source
    order: int  # of acquisition; a later scan of a place replaces an earlier one
    load: Callable[[], np.ndarray]
    setting: Setting
    polarity: bool = True  # of the phase encoding
    b_source: str = ""


@dataclass(eq=False)
class Place[Contrast: (float, str)]:
    """The stacks that could make up one station."""

    stacks: list[Stack[Contrast]]

    @property
    def grid(self) -> Grid:
        return self.stacks[0].grid

    @property
    def setting(self) -> Setting:
        return self.stacks[0].setting

    @property
    def polarity(self) -> bool:
        return self.stacks[0].polarity

    @property
    def contrasts(self) -> set[Contrast]:
        return {stack.contrast for stack in self.stacks}

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(stack.source for stack in self.stacks))

    @cached_property
    def span_mm(self) -> tuple[float, float]:
        """From its lowest to its highest point, along the line through its centre."""
        half = self.grid.size_mm[0] * abs(self.grid.axes[2, 0]) / 2
        return self.grid.centre_mm[2] - half, self.grid.centre_mm[2] + half

    def load(self, contrast: Contrast) -> Volume:
        return self.load_sampled(contrast)[0]

    def load_sampled(self, contrast: Contrast) -> tuple[Volume, list[np.ndarray]]:
        """The geometric mean over directions and repeats; and if there are several, a sample of each."""
        stacks = [stack for stack in self.stacks if stack.contrast == contrast]
        if len(stacks) == 1:
            return on_grid(stacks[0], self.grid), []
        logs, samples = np.zeros(self.grid.shape, np.float32), []
        for stack in stacks:
            array = on_grid(stack, self.grid).array
            samples.append(array[SAMPLE].copy())
            with np.errstate(divide="ignore"):
                logs += np.log(np.maximum(array, 0))
        return Volume(np.exp(logs / np.float32(len(stacks))), self.grid), samples


@dataclass
class Layout[Contrast: (float, str)]:
    """The places chosen as stations, from the feet to the head, and those that were not."""

    places: list[Place[Contrast]] = field(default_factory=list)
    repeats: list[Place[Contrast]] = field(default_factory=list)
    incomplete: list[Place[Contrast]] = field(default_factory=list)

    @property
    def contrasts(self) -> list[Contrast]:
        return sorted(set.intersection(*(place.contrasts for place in self.places))) if self.places else []

    @property
    def all_places(self) -> list[Place[Contrast]]:
        return self.places + self.repeats + self.incomplete

    @property
    def length_mm(self) -> float:
        return self.places[-1].span_mm[1] - self.places[0].span_mm[0] if self.places else 0.0

    def covers(self, place: Place) -> bool:
        low, high = place.span_mm
        spans = (other.span_mm for other in self.places)
        return sum(max(min(high, top) - max(low, bottom), 0) for bottom, top in spans) > _REPEAT_OVERLAP * (high - low)


def merge_near_b_values(b_values: Iterable[float]) -> dict[float, float]:
    """Scanners report one nominal b-value as 895, 900 or 905. Low ones, such as 0 and 10, stay apart."""
    groups: list[list[float]] = []
    for b_value in sorted(b_values):
        if groups and b_value - groups[-1][0] <= min(0.1 * b_value, max(10, 0.03 * b_value)):
            groups[-1].append(b_value)
        else:
            groups.append([b_value])
    medians = [round(float(np.median(group)), 1) for group in groups]
    return {member: median for group, median in zip(groups, medians, strict=True) for member in group}


def merge_near_echo_times(times_ms: Iterable[float]) -> dict[float, int]:
    """To whole ms, without parting 64.4 from 64.6."""
    groups: list[list[float]] = []
    for time_ms in sorted(set(times_ms)):
        if groups and time_ms - groups[-1][-1] <= _SAME_ECHO_MS:
            groups[-1].append(time_ms)
        else:
            groups.append([time_ms])
    return {member: round(float(np.median(group))) for group in groups for member in group}


def by_setting[Contrast: (float, str)](stacks: Iterable[Stack[Contrast]]) -> dict[Setting, list[Stack[Contrast]]]:
    groups = defaultdict(list)
    for stack in stacks:
        groups[stack.setting].append(stack)
    return groups


def lay_out[Contrast: (float, str)](stacks: Sequence[Stack[Contrast]], fewest_contrasts: int = 2) -> Layout[Contrast]:
    # The longest and widest go first, so that a local extra scan never displaces a whole-body station.
    places = sorted(_places(stacks), key=_preference, reverse=True)
    copies = [place for place in places if _is_composed_of(place, places)]
    layout = arrange([place for place in places if place not in copies] + copies, fewest_contrasts)
    if stranded := [place for place in layout.incomplete if not layout.covers(place)]:
        rest = [place for place in layout.repeats + layout.incomplete if place not in stranded]
        return arrange(layout.places + _joined(stranded, near_place) + rest, fewest_contrasts)
    return layout


def arrange[Contrast: (float, str)](places: Iterable[Place[Contrast]], fewest_contrasts: int) -> Layout[Contrast]:
    """Where places cover each other, the first is the station."""
    layout: Layout[Contrast] = Layout()
    for place in places:
        if len(place.contrasts) < fewest_contrasts:
            layout.incomplete.append(place)
        else:
            (layout.repeats if layout.covers(place) else layout.places).append(place)
    layout.places.sort(key=lambda place: place.span_mm)
    return layout


def same_place(first: Grid, second: Grid) -> bool:
    return first.matches(second, _SAME_PLACE_MM)


def near_place(first: Grid, second: Grid) -> bool:
    """The same box to within a slice or so, whatever its matrix."""
    return bool(np.abs(first.corners_mm(0.5) - second.corners_mm(0.5)).max() <= _NEAR_PLACE_MM)


def on_grid(stack: Stack, grid: Grid) -> Volume:
    if same_place(stack.grid, grid):
        return Volume(stack.load(), grid)
    return Volume(stack.load(), stack.grid).resampled(grid, fill=np.nan)


def _places[Contrast: (float, str)](stacks: Sequence[Stack[Contrast]]) -> list[Place[Contrast]]:
    by_source: list[Place[Contrast]] = []
    for stack in stacks:
        same = (p for p in by_source if p.stacks[0].source is stack.source and same_place(p.grid, stack.grid))
        if place := next(same, None):
            place.stacks.append(stack)
        else:
            by_source.append(Place([stack]))
    # Join series or files of one contrast each. One with several is an acquisition by itself, and gets no additions.
    singles = [place for place in by_source if len(place.contrasts) == 1]
    return _joined(singles, same_place) + [place for place in by_source if place not in singles]


def _joined[Contrast: (float, str)](
    parts: Sequence[Place[Contrast]], meet: Callable[[Grid, Grid], bool]
) -> list[Place[Contrast]]:
    places: list[Place[Contrast]] = []
    for part in sorted(parts, key=lambda place: place.stacks[0].order):
        lacking = (p for p in places[::-1] if p.polarity == part.polarity and not p.contrasts & part.contrasts)
        if place := next((p for p in lacking if meet(p.grid, part.grid)), None):
            place.stacks += part.stacks
        else:
            places.append(Place(list(part.stacks)))
    return places


def _is_composed_of(whole: Place, places: Sequence[Place]) -> bool:
    """A scanner's composed copy that no header marks as one: it reaches no further than stations that it spans."""
    size_mm = whole.grid.size_mm
    parts = [
        place
        for place in places
        if place.contrasts >= whole.contrasts
        and place.grid.size_mm[0] < _REPEAT_OVERLAP * size_mm[0]
        and (place.grid.size_mm[1:] > 0.8 * size_mm[1:]).all()
    ]
    stations = arrange(parts, fewest_contrasts=1)
    (low, high), spans = whole.span_mm, [place.span_mm for place in stations.places]
    reaches = bool(spans) and spans[0][0] < low + _NEAR_PLACE_MM and spans[-1][1] > high - _NEAR_PLACE_MM
    return reaches and all(upper[0] < lower[1] + _NEAR_PLACE_MM for lower, upper in pairwise(spans))


def _preference(place: Place) -> tuple[int, bool, int, int]:
    """Of two scans of one size, that without a low b-value may be a calculated one that no header marks."""
    has_low_b = any(not isinstance(each, str) and each <= HIGHEST_LOW_B for each in place.contrasts)
    return round(float(np.prod(place.grid.size_mm)) / 1e4), has_low_b, len(place.contrasts), place.stacks[0].order
