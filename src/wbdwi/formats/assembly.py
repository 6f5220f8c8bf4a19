"""From the stacks that a reader found to an exam: only now are voxels loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import DIXON_CONTRASTS, SUPPLIED, Exam, Notice, Offer, Request, Source, Station, b_list
from wbdwi.core.volume import Volume
from wbdwi.formats.acquisitions import Acquisition, choose, explain_choice, find_acquisitions
from wbdwi.formats.stacks import Layout, Place, Stack, by_setting, lay_out, merge_near_b_values, on_grid, same_place

_UM2_S_PER_UNIT = (1.0, 1e3, 1e6, 1e12)  # µm²/s, µm²/ms, mm²/s, m²/s
_BODY_MEDIAN_UM2_S = (300, 3000)
_DIXON_REMEDY = (
    "Export the Dixon series, best water and fat. Name image files for their contrast (water, fat, in or opp), "
    "or say which it is with --contrast."
)


@dataclass
class Inventory:
    no_dwi: InputError  # what to say if there is none
    dwi: list[Stack[float]] = field(default_factory=list)
    adc: list[Stack[str]] = field(default_factory=list)
    dixon: list[Stack[str]] = field(default_factory=list)
    left_out: list[Source] = field(default_factory=list)  # all but the DWI, until it proves to be of use
    notices: list[Notice] = field(default_factory=list)


def assemble(found: Inventory, request: Request) -> tuple[Exam, Acquisition | None]:
    chosen, exam = None, Exam([], notices=[Notice("no-dwi", str(found.no_dwi))])
    if found.dwi:
        try:
            acquisitions = find_acquisitions(found.dwi, found.adc)
            chosen = choose(acquisitions, request.acquisition)
            _require_supplied(chosen.b_values, request.b_values)
            exam = _dwi_exam(chosen, acquisitions, request)
        except InputError as error:
            if not request.for_marrow or request.acquisition or request.b_values:
                raise
            chosen, exam = None, Exam([], notices=[Notice("dwi-unusable", f"The DWI is not used. {error.cause}")])
    elif not (request.for_marrow or (found.dixon and (request.listing or request.dixon_will_do))):
        raise found.no_dwi
    exam = _with_dixon(exam, found.dixon, None if request.for_marrow else chosen, request)
    if request.for_marrow and not exam.dixon:
        causes = [notice.message for notice in found.notices + exam.notices if notice.code == "dixon-unusable"]
        raise InputError(causes[0] if causes else "The exam has no Dixon images.", _DIXON_REMEDY)
    # A DICOM series may hold both DWI that is used and a map that is not.
    shared = {stack.source.shown_name for stack in found.dwi if not stack.source.file_name}
    used = {(source.label, source.shown_name) for source in exam.used if source.shown_name not in shared}
    skipped = [source for source in found.left_out if (source.label, source.shown_name) not in used]
    exam = replace(
        exam,
        used=list(dict.fromkeys(exam.used)),
        left_out=list(dict.fromkeys(skipped + exam.left_out)),
        notices=list(dict.fromkeys(found.notices + exam.notices)),
    )
    return exam, chosen


def _require_supplied(b_values: Sequence[float], supplied: Sequence[float] | None) -> None:
    nominal = merge_near_b_values([*b_values, *(supplied or ())])
    if supplied and {nominal[b] for b in supplied} != {nominal[b] for b in b_values}:
        raise InputError(
            f"The exam states b = {b_list(b_values)}, not {b_list(set(supplied))}.",
            "Leave out --b-values, which is for images that state none.",
        )


def _dwi_exam(chosen: Acquisition, acquisitions: Sequence[Acquisition], request: Request) -> Exam:
    places = chosen.layout.places
    left_out, notices = explain_choice(chosen, acquisitions, request.acquisition is None)
    used = [source for place in places for source in place.sources]
    stations = []
    for place in places:
        loaded = {b_value: place.load_sampled(b_value) for b_value in chosen.b_values}
        images = {b_value: image for b_value, (image, _) in loaded.items()}
        samples = {b_value: each for b_value, (_, each) in loaded.items() if each}
        opposite = None
        if pair := chosen.reversed_scan(place):
            opposite = pair[1], Volume(pair[0].load(pair[1]).array, place.grid)
            used += [replace(source, detail="reversed polarity, to correct distortion") for source in pair[0].sources]
        stations.append(Station(images, _scanner_adc(chosen, place, images[chosen.b_values[-1]]), opposite, samples))
    if len(chosen.b_values) == 1:
        used += [stack.source for stack in chosen.scanner_adc.values()]
    offered = [each for each in acquisitions if each.gives_adc]
    return Exam(
        stations,
        used=used,
        left_out=left_out,
        notices=_b_value_notices(chosen) + notices,
        acquisitions=[Offer(number, each.label, each is chosen) for number, each in enumerate(offered, start=1)],
        b_sources=sorted({stack.b_source for place in places for stack in place.stacks}),
    )


def _scanner_adc(chosen: Acquisition, place: Place[float], high_b: Volume) -> Volume | None:
    """A map that only serves as a check is dropped if it cannot be read."""
    if (stack := chosen.scanner_adc.get(place)) is None:
        return None
    try:
        return _in_um2_s(on_grid(stack, place.grid), high_b, stack.source)
    except InputError:
        if len(chosen.b_values) == 1:
            raise
        return None


def _in_um2_s(adc: Volume, high_b: Volume, source: Source) -> Volume:
    """Headers seldom state the unit, but the units in use lie a thousand times apart."""
    values, signal = adc.array[::3, ::4, ::4], np.nan_to_num(high_b.array[::3, ::4, ::4])
    body = values[(signal >= signal.mean()) & (values > 0)]
    median = float(np.median(body)) if body.size else 0.0
    for factor in _UM2_S_PER_UNIT:
        if _BODY_MEDIAN_UM2_S[0] <= median * factor <= _BODY_MEDIAN_UM2_S[1]:
            return adc if factor == 1 else adc.with_array(adc.array * np.float32(factor))
    raise InputError(
        f"The ADC map ({source.label}) has a median of {median:g} in the body, which fits no unit of ADC.",
        "Export the map with its rescale slope, or the images of every b-value.",
    )


def _b_value_notices(chosen: Acquisition) -> list[Notice]:
    layout, b_values, notices = chosen.layout, chosen.b_values, []
    if len(b_values) == 1:
        message = (
            f"Only b = {b_list(b_values)} was exported, so ADC is the scanner's own map, with its unit inferred from "
            "its values, and S0 is derived from the two. Do not compare it with fitted ADC."
        )
        notices.append(Notice("scanner-adc", message))
    if any(stack.b_source == SUPPLIED for place in layout.places for stack in place.stacks):
        message = f"b = {b_list(b_values)} was given by the user, not read from the images. ADC rests on it."
        notices.append(Notice("b-values-supplied", message))
    if unshared := set.union(*(place.contrasts for place in layout.places)) - set(b_values):
        message = f"Only some stations have b = {b_list(unshared)}, so ADC is fitted to b = {b_list(b_values)} in all."
        notices.append(Notice("b-values-differ", message))
    for number, place in enumerate(layout.places, start=1):
        moved = {stack.contrast for stack in place.stacks if not same_place(stack.grid, place.grid)}
        own = Layout([place])
        apart = [other for other in layout.incomplete if other.sources[0] in place.sources and own.covers(other)]
        dropped = {b_value for other in apart for b_value in other.contrasts} - place.contrasts
        for odd, outcome in ((moved, "was resampled by its stated position"), (dropped, "is not fitted")):
            if odd:
                message = f"In station {number}, b = {b_list(odd)} lies on another grid than the rest, and {outcome}."
                notices.append(Notice("b-geometry", message))
    return notices


def _with_dixon(exam: Exam, stacks: Sequence[Stack[str]], dwi: Acquisition | None, request: Request) -> Exam:
    groups = by_setting(s for s in stacks if not dwi or s.setting.frame_of_reference == dwi.setting.frame_of_reference)
    exam = replace(exam, contrasts=[name for name in DIXON_CONTRASTS if any(s.contrast == name for s in stacks)])
    if not groups:
        apart = [Notice.dixon_unusable("They are in another frame of reference than the DWI.")] * bool(stacks)
        return replace(exam, notices=exam.notices + apart)
    layout = max(map(_lay_out_dixon, groups.values()), key=_dixon_preference)
    names = ["fat", "water"] if not dwi and {"water", "fat"} <= set(layout.contrasts) else layout.contrasts
    try:
        loaded = [] if request.listing and dwi else layout.places  # Dixon alone is what the fingerprint is of
        stations = [Station({name: place.load(name) for name in names}) for place in loaded]
    except InputError as error:
        return replace(exam, notices=[*exam.notices, Notice.dixon_unusable(error.cause)])
    used = [
        stack.source
        for place in layout.places
        for stack in place.stacks
        if stack.contrast in (names if request.for_marrow else layout.contrasts)
    ]
    return replace(exam, dixon=stations, used=exam.used + used)


def _lay_out_dixon(stacks: Sequence[Stack[str]]) -> Layout[str]:
    """A station without the contrasts that say most is left out, so that it does not take them from the others."""
    layout = lay_out(stacks, fewest_contrasts=1)
    for wanted in ({"water", "fat"}, *({name} for name in DIXON_CONTRASTS)):
        if places := [place for place in layout.places if wanted <= place.contrasts]:
            break
    return Layout(places)


def _dixon_preference(layout: Layout[str]) -> tuple[bool, bool, bool, float]:
    setting = layout.places[0].stacks[0].setting
    return (
        {"water", "fat"} <= set(layout.contrasts),
        setting.plane != "sagittal",
        not setting.composed,
        layout.length_mm,
    )
