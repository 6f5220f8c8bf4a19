"""What only a whole series or study tells of its images' b-values."""

from collections.abc import Sequence

from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.classify import NO_B_VALUE, NOT_DWI, Image
from wbdwi.formats.dicom.pixels import read_signal
from wbdwi.formats.dicom.series import by_description, by_series, same_slices
from wbdwi.formats.dicom.supplied_b import assign_b_values
from wbdwi.formats.gradients import scaled_b_values
from wbdwi.formats.series_kinds import ADC_MAP, CALCULATED, Kind
from wbdwi.formats.stacks import HIGHEST_LOW_B

_STATE_B_ZERO = {"SIEMENS", "PHILIPS", "UIH"}
_MOST_BETWEEN_REPEATS = 1.15


def settle_b_values(images: Sequence[Image], supplied: Sequence[float] | None) -> None:
    if not any(image.b_value for image in images):
        for alike in by_description([image for image in images if image.kind.is_hearsay]):
            _admit_if_acquired(alike)
    for series in by_series([image for image in images if image.reason_to_skip in (None, NOT_DWI, NO_B_VALUE)]):
        if weighted := [image for image in series if image.b_value]:
            _scale_by_gradients(weighted)
            unknown = [image for image in series if image.b_value is None]
            is_b_zero = unknown and not supplied and _omits_b_zero(series, unknown)
            for image in unknown:
                image.reason_to_skip = NO_B_VALUE
                if is_b_zero:
                    image.b_value, image.b_source, image.reason_to_skip = 0.0, "no tag, and the brightest", None
    if supplied:
        assign_b_values([image for image in images if image.reason_to_skip in (None, NO_B_VALUE)], supplied)
    lacks_dwi = all(image.reason_to_skip not in (None, NO_B_VALUE) for image in images if image.b_value != 0)
    if lacks_dwi and any(image.kind.derived == ADC_MAP for image in images):
        _admit_calculated(images)
    # Some scanners write b = 0 on every image. It counts only beside a higher b-value at the same echo time.
    echo_times = {image.echo_time_ms for image in images if image.b_value}
    for image in images:
        if not image.reason_to_skip and image.echo_time_ms not in echo_times:
            image.reason_to_skip = NOT_DWI


def _scale_by_gradients(series: Sequence[Image]) -> None:
    if any(map(series[0].header.raw, vendors.GE_DIRECTION)):
        gradients = [vendors.ge_gradient(image.header) for image in series]
        stated = [image.b_value or 0.0 for image in series]
        for image, b_value in zip(
            series, scaled_b_values(stated, gradients, "a series", length_counts=True), strict=True
        ):
            if b_value != image.b_value:
                image.b_value, image.b_source = b_value, f"{image.b_source} and gradient length"


def _omits_b_zero(series: Sequence[Image], unknown: Sequence[Image]) -> bool:
    """Toshiba, Canon and GE write the public tag on weighted images only. One that is there but empty was blanked."""
    stated = [image for image in series if image.b_value is not None]
    if (
        not all(image.b_value and image.b_source.startswith(vendors.PUBLIC_TAG) for image in stated)
        or any(image.header.tag("DiffusionBValue") in image.header.elements for image in unknown)
        or any(vendors.direction(image.header) for image in unknown)
        or not {image.header.words("ImageType") for image in unknown}
        <= {image.header.words("ImageType") for image in stated}
        or vendors.makers(unknown[0].header) & _STATE_B_ZERO
    ):
        return False
    slices = same_slices(series)
    shared = [each for each in slices if {image.b_value is None for image in each} == {True, False}]
    if 2 * len(shared) <= len(slices):
        return False
    levels = {image: float(read_signal(image.header).mean()) for image in shared[len(shared) // 2]}
    own, others = (
        [level for image, level in levels.items() if (image.b_value is None) == wanted] for wanted in (True, False)
    )
    return max(others) < min(own) and max(own) <= _MOST_BETWEEN_REPEATS * min(own)


def _admit_if_acquired(images: Sequence[Image]) -> None:
    """No map has a low and a high b-value, whatever it is called. An archive may mark everything as secondary."""
    stated = {image: each for image in images if (each := vendors.b_value(image.header))}
    b_values = [b_value for b_value, _ in stated.values()]
    is_picture = images[0].header.words("BitsAllocated") == ("8",)
    if b_values and min(b_values) <= HIGHEST_LOW_B < max(b_values) and not is_picture:
        for image in images:
            image.kind, image.reason_to_skip = Kind(composed=image.kind.composed), NOT_DWI
        for image, (b_value, source) in stated.items():
            image.b_value, image.b_source, image.reason_to_skip = b_value, source, None


def _admit_calculated(images: Sequence[Image]) -> None:
    """Without their sources, the scanner's ADC and one calculated b-value still give S0. Two would be fitted."""
    stated = {image: vendors.b_value(image.header) for image in images if image.kind.derived == CALCULATED}
    highest = max((each[0] for each in stated.values() if each), default=None)
    for image, each in stated.items():
        if each and each[0] == highest:
            image.b_value, image.b_source, image.reason_to_skip = highest, f"{each[1]} of a calculated image", None
