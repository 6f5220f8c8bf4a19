"""Which series belong together, where an export has cut them into pieces."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.classify import Image
from wbdwi.formats.stacks import merge_near_b_values, merge_near_echo_times


def set_echo_times(images: Sequence[Image]) -> None:
    stated = [image.header.number("EchoTime") or 0.0 for image in images]
    nominal = merge_near_echo_times(stated)
    for image, time_ms in zip(images, stated, strict=True):
        image.echo_time_ms = nominal[time_ms]


def rejoin_series(images: Sequence[Image]) -> None:
    """The images of the pieces get one `series`."""
    for pieces in _grouped(by_series(images), _title):
        if len(pieces) > 1 and any(map(_is_ragged, pieces)) and _are_numbered_as_one(pieces):
            _join(pieces)
    directed = list(filter(_is_one_direction, by_series(images)))
    nominal = merge_near_b_values(series[0].b_value or 0.0 for series in directed)
    for volumes in _grouped(directed, lambda series: (nominal[series[0].b_value or 0.0], _scan(series))):
        if len({vendors.direction(volume[0].header) for volume in volumes}) > 1:
            _join(volumes)


def same_slices(images: Sequence[Image]) -> list[list[Image]]:
    """The images of each slice. Series of the very same slices go together; stations that merely overlap do not."""
    stations = {series[0].series: _footprint(series) for series in by_series(images)}
    return _grouped(images, lambda image: (stations[image.series], image.echo_time_ms, _position(image)))


def _footprint(images: Iterable[Image]) -> frozenset[tuple[float, ...]]:
    return frozenset(map(_position, images))


def _position(image: Image) -> tuple[float, ...]:
    return tuple(round(value, 1) for value in image.header.numbers("ImagePositionPatient"))


def _grouped[Member](members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return list(groups.values())


def by_series(images: Sequence[Image]) -> list[list[Image]]:
    return _grouped(images, lambda image: image.series)


def by_description(images: Sequence[Image]) -> list[list[Image]]:
    """Whatever numbers it holds, such as a station's or a b-value."""
    return _grouped(images, lambda image: re.sub(r"\d+", "", image.header.text("SeriesDescription")))


def _join(pieces: Sequence[list[Image]]) -> None:
    for piece in pieces:
        for image in piece:
            image.series = pieces[0][0].series


def _title(series: list[Image]) -> Hashable:
    return series[0].header.text("SeriesNumber"), series[0].header.text("SeriesDescription")


def _is_ragged(series: list[Image]) -> bool:
    """A single slice, or b-values that cover different slices."""
    footprints = set(map(_footprint, _grouped(series, lambda image: image.b_value)))
    return len(footprints) > 1 or len(footprints.pop()) == 1


def _are_numbered_as_one(pieces: Sequence[list[Image]]) -> bool:
    """Series that merely share a number each count their images from 1."""
    numbers = [{image.header.number("InstanceNumber") for image in piece} for piece in pieces]
    return len(set().union(*numbers)) == sum(map(len, numbers))


def _is_one_direction(series: list[Image]) -> bool:
    first = series[0]
    direction = vendors.direction(first.header) if first.b_value else ()
    return bool(direction) and all(
        (each.b_value, vendors.direction(each.header)) == (first.b_value, direction) for each in series
    )


def _scan(series: list[Image]) -> Hashable:
    return _footprint(series), series[0].echo_time_ms, vendors.polarity(series[0].header)
