"""Finding the DWI in a DICOM study."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Identity, Notice, Source, b_list
from wbdwi.core.progress import Progress, within
from wbdwi.formats.dicom import classify, vendors
from wbdwi.formats.dicom.headers import Header, quiet_pydicom
from wbdwi.formats.dicom.slices import Slice, read_slice, stacks_of_series
from wbdwi.formats.dicom.study import only_identity, read_headers
from wbdwi.formats.dicom.write import SIMULATOR_MODEL_NAME
from wbdwi.formats.stacks import Layout, lay_out, load_stations, merge_near_b_values


@dataclass(frozen=True)
class _Acquisition:
    """Images that differ in any of these are never fitted or composed together."""

    frame_of_reference: str
    echo_time_ms: int
    slice_axis: int
    composed: bool


def read_dicom_exam(files: Sequence[Path], progress: Progress) -> Exam:
    with quiet_pydicom():
        headers, other_files, damage = read_headers(files, within(progress, 0, 0.6))
        identity = only_identity(headers)
        dwi, left_out = _separate_dwi(headers, identity)
        layouts = {key: _lay_out_acquisition(slices, identity) for key, slices in _acquisitions(dwi).items()}
        chosen = max(layouts, key=lambda key: _preference(key, layouts[key]))
        first = next(each.header for each in dwi if _acquisition_of(each) == chosen)
        _require_one_scale(layouts[chosen], first)
        progress(0.6, "Reading images")
        stations, notices = load_stations(layouts[chosen])
        scanner = _scanner(first)
        identity = first.identity
        contrasts = sorted({name for header in headers if (name := classify.dixon_contrast(header))})

    layout = layouts.pop(chosen)
    used = [source for place in layout.places for source in place.sources]
    unused, choices = _describe_choices(chosen, layout, layouts)
    left_out += unused
    if other_files:
        left_out.append(Source(f"{other_files} other file{'s' * (other_files > 1)}", "not DICOM"))
    return Exam(
        stations,
        used=list(dict.fromkeys(used)),
        left_out=list(dict.fromkeys(left_out)),
        notices=damage + notices + choices,
        contrasts=contrasts,
        identity=identity,
        scanner=scanner,
        simulated=scanner["model"] == SIMULATOR_MODEL_NAME,
    )


def _label(header: Header, identity: Identity) -> str:
    return f"Series {header.text('SeriesNumber')} {identity.redact(header.text('SeriesDescription'))}".strip()


def _separate_dwi(headers: Sequence[Header], identity: Identity) -> tuple[list[Slice], list[Source]]:
    reasons = {header: classify.reason_to_skip(header) for header in headers}
    # Some scanners write b = 0 on every image. It counts only beside a higher b-value at the same echo time.
    weighted = {_echo_time_ms(header) for header in headers if not reasons[header] and vendors.b_value(header)}
    dwi, skipped = [], {}
    for header in sorted(headers, key=lambda header: header.number("SeriesNumber") or 0):
        if reason := reasons[header] or (_echo_time_ms(header) not in weighted and classify.NOT_DWI):
            skipped[header.text("SeriesInstanceUID"), reason] = header
        else:
            dwi.append(read_slice(header))
    dwi_series = {each.header.text("SeriesInstanceUID") for each in dwi}
    for (series, reason), header in skipped.items():
        lacks_b = reason in (classify.NO_B_VALUE, classify.NOT_DWI) and vendors.b_value(header) is None
        if lacks_b and (series in dwi_series or (not dwi and reason == classify.NO_B_VALUE)):
            cause = f"{_label(header, identity)} holds {classify.NO_B_VALUE}."
            raise InputError(cause, "Export it again, keeping the vendor's private tags.")
    if not dwi:
        raise _no_dwi({reason for _, reason in skipped})
    return dwi, [Source(_label(header, identity), reason) for (_, reason), header in skipped.items()]


def _echo_time_ms(header: Header) -> int:
    return round(header.number("EchoTime") or 0)


def _no_dwi(reasons: set[str]) -> InputError:
    if classify.UNSUPPORTED in reasons:
        return InputError(
            f"The images are {classify.UNSUPPORTED}.", "Convert the DWI to NIfTI with dcm2niix, and give that folder."
        )
    remedy = "Export the acquired diffusion (trace) series, with at least two b-values."
    if classify.ADC_MAP in reasons:
        return InputError("The exam has a scanner ADC map but not the b-value images that it was made from.", remedy)
    return InputError("The exam has no acquired diffusion-weighted series.", remedy)


def _acquisition_of(each: Slice) -> _Acquisition:
    header = each.header
    return _Acquisition(
        header.text("FrameOfReferenceUID"),
        _echo_time_ms(header),
        int(np.abs(each.normal).argmax()),
        classify.is_composed(header),
    )


def _acquisitions(dwi: Sequence[Slice]) -> dict[_Acquisition, list[Slice]]:
    groups = defaultdict(list)
    for each in dwi:
        groups[_acquisition_of(each)].append(each)
    return groups


def _lay_out_acquisition(slices: Sequence[Slice], identity: Identity) -> Layout:
    nominal = merge_near_b_values(each.b_value for each in slices)
    series = defaultdict(list)
    for each in slices:
        series[each.header.text("SeriesInstanceUID")].append(each)
    stacks = []
    for members in series.values():
        b_values = {nominal[each.b_value] for each in members}
        source = Source(_label(members[0].header, identity), f"b = {b_list(b_values)}; {len(members)} images")
        stacks += stacks_of_series(members, source, nominal)
    return lay_out(stacks)


def _preference(key: _Acquisition, layout: Layout) -> tuple[bool, bool, int, int, int]:
    """Stations over a composed copy, then the widest coverage, the most b-values, the shortest echo."""
    b_count = len(layout.b_values)
    return b_count >= 2, not key.composed, round(layout.length_mm / 20), b_count, -key.echo_time_ms


def _require_one_scale(layout: Layout, header: Header) -> None:
    if vendors.display_scale(header) is None and any(len(place.sources) > 1 for place in layout.places):
        raise InputError(
            "The b-values are in separate Philips series whose scale slopes were removed, so ADC would be wrong.",
            "Export them again, keeping the vendor's private tags.",
        )


def _describe_choices(
    chosen: _Acquisition, layout: Layout, others: dict[_Acquisition, Layout]
) -> tuple[list[Source], list[Notice]]:
    unused = [(place, "another scan of a place that a used station covers") for place in layout.repeats]
    unused += [(place, "a lone b-value, scanned apart from the used station") for place in layout.incomplete]
    notices = []
    if layout.repeats:
        notices.append(Notice("station-repeated", "A place was scanned twice: the larger, or else the later, is used."))
    if chosen.composed:
        message = "Only the scanner's composed images are present. Composing can alter ADC: export the stations."
        notices.append(Notice("composed-series", message))
    for key, other in others.items():
        places = other.places + other.repeats + other.incomplete
        unused += [(place, _difference(key, chosen)) for place in places]
        if not key.composed and not all(layout.covers(place) for place in places):
            message = f"DWI that reaches beyond the analysed part of the body was left out: {_difference(key, chosen)}."
            notices.append(Notice("coverage-left-out", message))
    return [replace(source, detail=reason) for place, reason in unused for source in place.sources], notices


def _difference(other: _Acquisition, chosen: _Acquisition) -> str:
    if other.composed != chosen.composed:
        return "a copy of the stations, composed by the scanner"
    if other.echo_time_ms != chosen.echo_time_ms:
        return f"another acquisition (echo time {other.echo_time_ms} ms, not {chosen.echo_time_ms} ms)"
    return f"another acquisition (another {'plane' if other.slice_axis != chosen.slice_axis else 'frame of reference'})"


def _scanner(header: Header) -> dict[str, str | float | None]:
    return {
        "manufacturer": header.text("Manufacturer"),
        "model": header.text("ManufacturerModelName"),
        "field_strength_t": header.number("MagneticFieldStrength"),
        "echo_time_ms": header.number("EchoTime"),
    }
