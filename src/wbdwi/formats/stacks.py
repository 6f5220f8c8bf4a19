"""From stacks of slices, whatever file they came from, to stations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice, Source, Station, b_list
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

_SAME_PLACE_MM = 0.3
_REPEAT_OVERLAP = 0.7  # sharing more of its length than this, a station is another scan of the same place


@dataclass(frozen=True, eq=False)
class Stack:
    """One b-value at one place. `load` gives its voxels as float32, and is called only if it is used."""

    b_value: float
    grid: Grid
    source: Source
    order: int  # of acquisition; a later scan of a place replaces an earlier one
    load: Callable[[], np.ndarray]


@dataclass(eq=False)
class Place:
    """The stacks that could make up one station."""

    stacks: list[Stack]

    @property
    def grid(self) -> Grid:
        return self.stacks[0].grid

    @property
    def b_values(self) -> set[float]:
        return {stack.b_value for stack in self.stacks}

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(stack.source for stack in self.stacks))

    @property
    def span_mm(self) -> tuple[float, float]:
        """From its lowest to its highest point, along the line through its centre."""
        half = self.grid.size_mm[0] * abs(self.grid.axes[2, 0]) / 2
        return self.grid.centre_mm[2] - half, self.grid.centre_mm[2] + half


@dataclass
class Layout:
    """The places chosen as stations, from the feet to the head, and those that were not."""

    places: list[Place] = field(default_factory=list)
    repeats: list[Place] = field(default_factory=list)
    incomplete: list[Place] = field(default_factory=list)

    @property
    def b_values(self) -> list[float]:
        return sorted(set.intersection(*(place.b_values for place in self.places))) if self.places else []

    @property
    def length_mm(self) -> float:
        return self.places[-1].span_mm[1] - self.places[0].span_mm[0] if self.places else 0.0

    def covers(self, place: Place) -> bool:
        low, high = place.span_mm
        shared = sum(max(min(high, other.span_mm[1]) - max(low, other.span_mm[0]), 0) for other in self.places)
        return shared > _REPEAT_OVERLAP * (high - low)


def merge_near_b_values(b_values: Iterable[float]) -> dict[float, float]:
    """Scanners report one nominal b-value as 895, 900 or 905. Low ones, such as 0 and 10, stay apart."""
    groups: list[list[float]] = []
    for b_value in sorted(b_values):
        if groups and b_value - groups[-1][0] <= min(0.1 * b_value, max(10, 0.03 * b_value)):
            groups[-1].append(b_value)
        else:
            groups.append([b_value])
    return {member: round(float(np.median(group)), 1) for group in groups for member in group}


def lay_out(stacks: Sequence[Stack]) -> Layout:
    layout = Layout()
    # The longest and widest go first, so that a local extra scan never displaces a whole-body station.
    for place in sorted(_places(stacks), key=_preference, reverse=True):
        if len(place.b_values) < 2:
            layout.incomplete.append(place)
        else:
            (layout.repeats if layout.covers(place) else layout.places).append(place)
    layout.places.sort(key=lambda place: place.span_mm)
    return layout


def load_stations(layout: Layout) -> tuple[list[Station], list[Notice]]:
    """The stations' voxels, at the b-values that all of them have."""
    _require_fit(layout)
    b_values, notices = layout.b_values, []
    unshared = set.union(*(place.b_values for place in layout.places)) - set(b_values)
    if unshared:
        message = f"Only some stations have b = {b_list(unshared)}, so ADC is fitted to b = {b_list(b_values)} in all."
        notices.append(Notice("b-values-differ", message))
    stations = [
        Station({b: Volume(_trace([s for s in place.stacks if s.b_value == b]), place.grid) for b in b_values})
        for place in layout.places
    ]
    return stations, notices


def _places(stacks: Sequence[Stack]) -> list[Place]:
    by_source: list[Place] = []
    for stack in stacks:
        same = (p for p in by_source if p.stacks[0].source is stack.source and _same_place(p.grid, stack.grid))
        if place := next(same, None):
            place.stacks.append(stack)
        else:
            by_source.append(Place([stack]))
    # Join series or files of one b-value each. One with several is an acquisition by itself, and gets no additions.
    places: list[Place] = []
    singles = [place for place in by_source if len(place.b_values) == 1]
    for part in sorted(singles, key=lambda place: place.stacks[0].order):
        completed = (p for p in places[::-1] if _same_place(p.grid, part.grid) and not p.b_values & part.b_values)
        if place := next(completed, None):
            place.stacks += part.stacks
        else:
            places.append(part)
    return places + [place for place in by_source if place not in singles]


def _same_place(first: Grid, second: Grid) -> bool:
    return first.matches(second, _SAME_PLACE_MM)


def _preference(place: Place) -> tuple[int, int, int]:
    return round(float(np.prod(place.grid.size_mm)) / 1e4), len(place.b_values), place.stacks[0].order


def _require_fit(layout: Layout) -> None:
    found = {b_value for place in layout.places + layout.incomplete for b_value in place.b_values}
    if len(found) < 2:
        raise InputError(
            f"The exam has only one b-value ({b_list(found)}), and ADC needs two or more.",
            "Export the images of every b-value, low and high.",
        )
    stranded = [place for place in layout.incomplete if not layout.covers(place)]
    if stranded:
        low, high = stranded[0].span_mm
        raise InputError(
            f"The station from {low:.0f} to {high:.0f} mm ({stranded[0].grid}) has only b = "
            f"{b_list(stranded[0].b_values)}: its other b-values are missing, or lie on other slices.",
            "Export every slice of every b-value of that station, or remove the station.",
        )
    if len(layout.b_values) < 2:
        listed = "; ".join(b_list(place.b_values) for place in layout.places)
        raise InputError(
            f"The stations do not share two b-values (they have {listed}).", "Give the stations of one acquisition."
        )


def _trace(stacks: Sequence[Stack]) -> np.ndarray:
    """The geometric mean over directions and repeats."""
    if len(stacks) == 1:
        return stacks[0].load()
    with np.errstate(divide="ignore"):
        return np.exp(sum(np.log(np.maximum(stack.load(), 0)) for stack in stacks) / np.float32(len(stacks)))
