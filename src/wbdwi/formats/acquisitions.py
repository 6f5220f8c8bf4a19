"""The DWI acquisitions that an exam offers, the choice between them, and why the rest is left out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wbdwi.core.errors import ChoiceError, InputError
from wbdwi.core.exam import Notice, Source, b_list
from wbdwi.formats.stacks import (
    HIGHEST_LOW_B,
    Layout,
    Place,
    Setting,
    Stack,
    arrange,
    by_setting,
    lay_out,
    near_place,
    same_place,
)

_LOWEST_HIGH_B = 400
_MOST_ECHO_RATIO = 1.25  # between stations


@dataclass(frozen=True, eq=False)
class Acquisition:
    setting: Setting
    layout: Layout[float]
    scanner_adc: dict[Place[float], Stack[str]]

    @property
    def b_values(self) -> list[float]:
        return self.layout.contrasts

    @property
    def gives_adc(self) -> bool:
        """By a fit, or as the scanner's map beside one high b-value."""
        if len(self.b_values) == 1 and len(self.scanner_adc) == len(self.layout.places):
            return self.b_values[0] >= _LOWEST_HIGH_B and all(len(p.contrasts) == 1 for p in self.layout.places)
        return len(self.b_values) >= 2

    @property
    def label(self) -> str:
        places, setting = self.layout.places, self.setting
        series = sorted({stack.order for place in places for stack in place.stacks} - {0})
        parts = [
            f"b = {b_list(self.b_values)}" + " with the scanner's ADC" * (len(self.b_values) == 1),
            f"{len(places)} station{'s' * (len(places) > 1)} over {self.layout.length_mm / 10:.0f} cm",
            setting.plane,
            setting.echo_time_ms and f"TE {setting.echo_time_ms} ms",
            setting.composed and "composed by the scanner",
            series and f"series {b_list(series)}",
        ]
        return "; ".join(str(part) for part in parts if part)

    @property
    def reversed_places(self) -> list[Place[float]]:
        return [pair[0] for pair in map(self.reversed_scan, self.layout.places) if pair]

    def reversed_scan(self, place: Place[float]) -> tuple[Place[float], float] | None:
        """A scan of this station with the opposite phase polarity, and its b-value that compares best."""
        for other in self.layout.repeats + self.layout.incomplete:
            if (
                other.polarity != place.polarity
                and other.setting == place.setting
                and same_place(other.grid, place.grid)
            ):
                b_value = min(other.contrasts)
                if b_value in self.b_values or max(b_value, self.b_values[0]) <= HIGHEST_LOW_B:
                    return other, b_value
        return None


def find_acquisitions(dwi: Sequence[Stack[float]], adc: Sequence[Stack[str]]) -> list[Acquisition]:
    """The best first. Those that give no ADC are among them, to be explained."""
    found = []
    for setting, stacks in by_setting(dwi).items():
        layout = lay_out(stacks)
        if not layout.places:
            layout = arrange(sorted(layout.incomplete, key=lambda place: -max(place.contrasts)), fewest_contrasts=1)
        found.append(_with_adc(setting, layout, adc))
    found.sort(key=_preference, reverse=True)
    found = sorted(_with_further_stations(found, adc), key=_preference, reverse=True)
    return found + [_with_adc(each.setting, layout, adc) for each in found for layout in _with_repeats(each)]


def choose(found: Sequence[Acquisition], number: int | None) -> Acquisition:
    offered = [each for each in found if each.gives_adc]
    if offered and number is not None and not 1 <= number <= len(offered):
        raise ChoiceError(f"There is no acquisition {number}.", "acquisition", [each.label for each in offered])
    chosen = offered[(number or 1) - 1] if offered else found[0]
    if not offered:
        _require_one_setting(found)
    _require_adc(chosen)
    return chosen


def explain_choice(
    chosen: Acquisition, found: Sequence[Acquisition], is_default: bool
) -> tuple[list[Source], list[Notice]]:
    layout, partners = chosen.layout, chosen.reversed_places
    repeats, lone = ([place for place in each if place not in partners] for each in (layout.repeats, layout.incomplete))
    unused = [(place, "another scan of a place that a used station covers") for place in repeats]
    unused += [(place, "a lone b-value or trace copy, beside a station that is complete without it") for place in lone]
    notices = []
    others = {each.setting: each for each in found[::-1] if each.setting != chosen.setting}
    if is_default and any(each.gives_adc and not each.setting.composed for each in others.values()):
        message = (
            f"Of several acquisitions, the one with the widest coverage, then the most b-values, is used "
            f"({chosen.label}). `wbdwi inspect` lists them, and --acquisition picks another."
        )
        notices.append(Notice("acquisition-chosen", message))
    if is_default and repeats:
        message = "A place was scanned twice: the larger, or else the later, is used. --acquisition picks the other."
        notices.append(Notice("station-repeated", message))
    if chosen.setting.composed:
        message = "The scanner's composed images are used. Composing can alter ADC: prefer the stations."
        notices.append(Notice("composed-series", message))
    for setting, other in reversed(others.items()):
        places, difference = other.layout.all_places, _difference(setting, chosen.setting)
        unused += [(place, difference) for place in places]
        if not setting.composed and not all(map(layout.covers, places)):
            message = f"DWI that reaches beyond the analysed part of the body was left out: {difference}."
            notices.append(Notice("coverage-left-out", message))
    return [replace(source, detail=reason) for place, reason in unused for source in place.sources], notices


def _preference(each: Acquisition) -> tuple[int, ...]:
    """A fit over the scanner's map, stations over a composed copy, the widest coverage, the most b-values."""
    count, setting = len(each.b_values), each.setting
    # A reduced field of view may be as long as the whole one.
    widest_mm2 = max((np.prod(place.grid.size_mm[1:]) for place in each.layout.places), default=0)
    coverage = round(each.layout.length_mm / 20) * round(math.sqrt(widest_mm2) / 50) ** 2
    return count >= 2, not setting.composed, coverage, round(each.layout.length_mm / 20), count, -setting.echo_time_ms


def _with_further_stations(found: Sequence[Acquisition], adc: Sequence[Stack[str]]) -> list[Acquisition]:
    """A scanner set to the shortest echo time finds another for each station, which alters no station's ADC."""
    joined: list[Acquisition] = []
    for each in found:
        index = next((index for index, other in enumerate(joined) if _continues(each, other)), None)
        if index is None:
            joined.append(each)
            continue
        first, second = joined[index].layout, each.layout
        layout = arrange(first.places + second.places, fewest_contrasts=1)
        layout.repeats += first.repeats + second.repeats
        layout.incomplete = first.incomplete + second.incomplete
        joined[index] = _with_adc(joined[index].setting, layout, adc)
    return joined


def _continues(each: Acquisition, other: Acquisition) -> bool:
    shorter, longer = sorted((each.setting.echo_time_ms, other.setting.echo_time_ms))
    return (
        each.setting._replace(echo_time_ms=0) == other.setting._replace(echo_time_ms=0)
        and (longer <= _MOST_ECHO_RATIO * shorter or not shorter)
        and each.b_values == other.b_values
        and not all(map(other.layout.covers, each.layout.places))
    )


def _with_adc(setting: Setting, layout: Layout[float], adc: Sequence[Stack[str]]) -> Acquisition:
    """A scanner writes a map just after its source."""
    maps = {}
    for place in layout.places:
        alike = [stack for stack in adc if stack.setting in (place.setting, place.setting._replace(echo_time_ms=0))]
        alike.sort(key=lambda stack: stack.order)
        later = [stack for stack in alike if stack.order >= place.stacks[0].order]
        if stack := next((stack for stack in later + alike[::-1] if near_place(stack.grid, place.grid)), None):
            maps[place] = stack
    return Acquisition(setting, layout, maps)


def _with_repeats(acquisition: Acquisition) -> Iterator[Layout[float]]:
    """Layouts that use the scans which were passed over, each with the other stations of its protocol."""
    layout = acquisition.layout
    everything, waiting = layout.places + layout.repeats, layout.repeats
    while waiting:
        first = waiting[0]
        alike = [
            place
            for place in dict.fromkeys(waiting + layout.places)
            if place.contrasts == first.contrasts
            and np.allclose(place.grid.spacing_mm, first.grid.spacing_mm, atol=0.01)
        ]
        places = arrange(alike, fewest_contrasts=1).places
        other = Layout(places, [place for place in everything if place not in places])
        other.incomplete = list(filter(other.covers, layout.incomplete))
        yield other
        waiting = [place for place in waiting if place not in places]


def _require_one_setting(found: Sequence[Acquisition]) -> None:
    first = found[0]
    for other in found[1:]:
        if len(first.b_values) == 1 and other.setting != first.setting and other.b_values != first.b_values:
            raise InputError(
                f"b = {b_list(first.b_values)} cannot be fitted with b = {b_list(other.b_values)}, which is "
                f"{_difference(other.setting, first.setting)}.",
                "Export two or more b-values of one acquisition.",
            )


def _require_adc(acquisition: Acquisition) -> None:
    layout = acquisition.layout
    found = {b_value for place in layout.all_places for b_value in place.contrasts}
    if len(found) < 2 and not acquisition.gives_adc:
        raise InputError(
            f"The exam has only one b-value ({b_list(found)}), and ADC needs two or more.",
            "Export the images of every b-value, or the scanner's ADC map of each station with the highest.",
        )
    stranded = [place for place in layout.incomplete if not layout.covers(place)]
    if not acquisition.gives_adc:
        stranded += [place for place in layout.places if len(place.contrasts) == 1]
    if stranded:
        low, high = stranded[0].span_mm
        raise InputError(
            f"The station from {low:.0f} to {high:.0f} mm ({stranded[0].grid}) has only b = "
            f"{b_list(stranded[0].contrasts)}: its other b-values are missing, or lie on other slices.",
            "Export every slice of every b-value of that station, or remove the station.",
        )
    if not acquisition.gives_adc:
        listed = "; ".join(b_list(place.contrasts) for place in layout.places)
        raise InputError(
            f"The stations do not share two b-values (they have {listed}).", "Give the stations of one acquisition."
        )


def _difference(other: Setting, chosen: Setting) -> str:
    if other.composed != chosen.composed:
        return "a copy of the stations, composed by the scanner" if other.composed else "a station of the composed copy"
    if other.echo_time_ms != chosen.echo_time_ms:
        return f"another acquisition (echo time {other.echo_time_ms} ms, not {chosen.echo_time_ms} ms)"
    return f"another acquisition (another {'plane' if other.plane != chosen.plane else 'frame of reference'})"
