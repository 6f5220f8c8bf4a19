"""Which folders of image files are parts of one exam, and which are patients."""

import re
from collections.abc import Sequence
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.formats.image_names import ImageFile

_PART = re.compile(r"(station|stack|bed)[-_ ]?[01]?\d|st[-_ ]?\d|dwi|diffusion|anat|dixon", re.IGNORECASE)
_B_VALUE = re.compile(r"b[-_ ]?(\d+)", re.IGNORECASE)
_PATIENT = re.compile(r"(b|st|p|pt|pat|patient|sub|subj|subject|case|id)[-_ ]?\d+", re.IGNORECASE)


def is_part_of_an_exam(folder: Path, images: Sequence[ImageFile]) -> bool:
    """`images` are those at any depth in it. `B001` is a b-value only if it holds that b-value and no other."""
    if named := _B_VALUE.fullmatch(folder.name):
        dwi = [image for image in images if image.is_dwi]
        if not dwi:
            return not re.match(r"0\d", named[1]) and int(named[1]) % 50 == 0 and not any(e.dixon for e in images)
        return all(image.named_b_value == int(named[1]) and not image.bval for image in dwi)
    return bool(_PART.fullmatch(folder.name))


def refuse_several_patients(images: Sequence[ImageFile]) -> None:
    """Image files do not say whose they are, so two patients' would be joined as stations."""
    held: dict[Path, list[ImageFile]] = {}
    for image in images:
        for folder in image.path.parents if image.is_dwi or image.dixon else ():
            held.setdefault(folder, []).append(image)
    parents = [
        (folder.parent, named[1].lower())
        for folder, own in held.items()
        if (named := _PATIENT.fullmatch(folder.name)) and not is_part_of_an_exam(folder, own)
    ]
    if len(set(parents)) < len(parents):
        raise InputError(
            "The folder holds image folders that are numbered like patients, and so may hold several exams.",
            "Give one of them, or use `wbdwi batch`. If they are one exam's stations, name them station1, station2, …",
        )
