"""Exams held as NIfTI, NRRD or MetaImage files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.exam import SUPPLIED, Exam, Notice, Request, Source, b_list
from wbdwi.core.progress import Progress
from wbdwi.core.volume import Volume
from wbdwi.formats.acquisitions import find_acquisitions
from wbdwi.formats.assembly import Inventory, assemble
from wbdwi.formats.bval import read_bval, read_bvec
from wbdwi.formats.dwi_nrrd import dwi_fields, read_nrrd_b_values
from wbdwi.formats.exam_folders import refuse_several_patients
from wbdwi.formats.gradients import is_beside_directions, scaled_b_values
from wbdwi.formats.image_names import UNNAMED, ImageFile, describe_images
from wbdwi.formats.images import image_stem, read_volume, read_volumes
from wbdwi.formats.series_kinds import ADC_MAP
from wbdwi.formats.stacks import Place, Setting, Stack, by_setting, lay_out, merge_near_b_values

SIMULATION_NOTE = "simulation.json"
_NAMING_REMEDY = (
    "Name a file for each b-value, such as b50.nii.gz and b900.nii.gz, or give a 4-D image a .bval or --b-values. "
    "For a Dixon image, use `wbdwi marrow` and say which it is with --contrast."
)


def read_image_exam(files: Sequence[Path], request: Request, progress: Progress) -> Exam:
    images = describe_images(files)
    refuse_several_patients(images)
    if request.contrast:
        images = [replace(each, dixon=request.contrast) if each.reason_to_skip == UNNAMED else each for each in images]
    found = Inventory(InputError("No image file says that it is DWI.", _NAMING_REMEDY))
    sources = [Source(f"Image file {n}", each.reason_to_skip or "", each.path.name) for n, each in enumerate(images, 1)]
    lone: list[Stack[float]] = []
    for index, (image, source) in enumerate(zip(images, sources, strict=True)):
        progress(index / len(images), "Reading images")
        stacks = _dwi_stacks(image, source, request.b_values)
        found.dwi += stacks
        lone += stacks * (image.is_lone and len(stacks) == 1)
        found.left_out += [source] * (not image.is_dwi)
        if image.is_dwi and image.has_broken_sidecar:
            raise InputError(
                f"The JSON sidecar of {image.path.name} is damaged, so the image may be a calculated one or a map.",
                "Convert it again; or remove the sidecar, if the image is acquired DWI.",
            )
        if image.reason_to_skip == ADC_MAP:
            with suppress(InputError):  # it must not stand in the way of the DWI
                found.adc.append(_stack("ADC", read_volume(image.path), image, replace(source, detail="ADC")))
    for stack in _strangers(lone, found.dwi):
        found.dwi.remove(stack)
        found.left_out.append(replace(stack.source, detail="named unlike the DWI, which is complete without it"))
    nominal = merge_near_b_values(stack.contrast for stack in found.dwi)
    found.dwi = _pooled([replace(stack, contrast=nominal[stack.contrast]) for stack in found.dwi])
    _refuse_dwi_rivals(found.dwi)
    try:
        found.dixon = _dixon_stacks(images, sources)
    except InputError as error:
        if not found.dwi or request.for_marrow:
            raise
        found.notices.append(Notice.dixon_unusable(error.cause))
    if not found.dwi:
        _refuse_stations_at_one_place([image.path for image in images if image.reason_to_skip == UNNAMED])
    return replace(assemble(found, request)[0], simulated=any(path.name == SIMULATION_NOTE for path in files))


def _stack[Contrast: (float, str)](
    contrast: Contrast, volume: Volume, image: ImageFile, source: Source, b_source: str = ""
) -> Stack[Contrast]:
    load = partial(volume.array.astype, np.float32)
    return Stack(contrast, volume.grid, source, image.series_number, load, image.setting, image.polarity, b_source)


def _dwi_stacks(image: ImageFile, source: Source, supplied: Sequence[float] | None) -> list[Stack[float]]:
    if not (image.is_dwi or (supplied and image.reason_to_skip == UNNAMED and not image.dixon)):
        return []
    volumes = read_volumes(image.path)
    doubtful = [False] * len(volumes)
    if image.bval:
        b_values, b_source = read_bval(image.bval, len(volumes)), ".bval file"
        if image.bvec:
            gradients = read_bvec(image.bvec, len(volumes))
            b_values = scaled_b_values(b_values, gradients, image.bvec.name)
            doubtful = is_beside_directions(b_values, gradients)
    elif dwi_fields(image.path):
        b_values, b_source = read_nrrd_b_values(image.path, len(volumes)), "NRRD header"
    elif len(volumes) == 1 and image.named_b_value is not None:
        b_values, b_source = [image.named_b_value], "file name"
    elif supplied and len(supplied) == len(volumes):
        b_values, b_source = list(supplied), SUPPLIED
    elif image.is_dwi or len(volumes) > 1:
        raise InputError(
            f"Nothing tells the b-value of each of the {len(volumes)} volumes of {image.path.name}.",
            f"Put one for each volume in {image_stem(image.path)}.bval beside it, or give them with --b-values.",
        )
    else:
        return []
    source = replace(source, detail=f"b = {b_list(set(b_values))}")
    described = zip(b_values, volumes, doubtful, strict=True)
    return [_stack(float(b), volume, image, source, b_source) for b, volume, is_left in described if not is_left]


def _strangers(lone: Sequence[Stack[float]], stacks: Sequence[Stack[float]]) -> list[Stack[float]]:
    """A name such as `mean_b0` is too little to add an image to a station that has its b-values."""
    layout = lay_out([stack for stack in stacks if stack not in lone])
    return [stack for stack in lone if layout.covers(Place([stack]))]


def _dixon_stacks(images: Sequence[ImageFile], sources: Sequence[Source]) -> list[Stack[str]]:
    stacks = [
        _stack(image.dixon, read_volume(image.path), image, replace(source, detail=image.dixon))
        for image, source in zip(images, sources, strict=True)
        if image.dixon
    ]
    for group in by_setting(stacks).values():
        for place in lay_out(group, fewest_contrasts=1).repeats:
            raise _at_one_place(place.sources[0].file_name)
    return stacks


def _pooled(stacks: list[Stack[float]]) -> list[Stack[float]]:
    """Files that fit together as the stations of one exam are one, whatever their sidecars' settings."""
    layout = lay_out(stacks)
    stated = (by_setting(place.stacks).keys() - {Setting()} for place in layout.places)  # not every file has a sidecar
    if layout.repeats or layout.incomplete or any(len(settings) > 1 for settings in stated):
        return stacks
    return [replace(stack, setting=stacks[0].setting) for stack in stacks]


def _refuse_dwi_rivals(stacks: Sequence[Stack[float]]) -> None:
    """Files do not say whose they are, so none may be chosen over another."""
    for acquisition in find_acquisitions(stacks, []):
        layout, partners = acquisition.layout, acquisition.reversed_places
        for place in layout.repeats + list(filter(layout.covers, layout.incomplete)):
            if place not in partners:
                raise _at_one_place(place.sources[0].file_name)


def _refuse_stations_at_one_place(paths: Sequence[Path]) -> None:
    """Naming such files for their contrast would not help, so this cause comes first."""
    numbered = [path for path in paths if re.search(r"station|stack|bed", path.name, re.IGNORECASE)]
    for (_, first), (path, second) in combinations([(path, read_volumes(path)[0].grid) for path in numbered], 2):
        if np.allclose(first.origin_mm, second.origin_mm):
            raise _at_one_place(path.name)


def _at_one_place(file_name: str | None) -> InputError:
    return InputError(
        f"{file_name} claims the same place as another file, but is not of one station with it: a station whose "
        "header has lost its true origin, a repeat, another patient, or another grid.",
        "Keep one exam in the folder, with each station at its true position and its images on one grid.",
    )
