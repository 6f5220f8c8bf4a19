"""The one way in for a mask: a file of any format, or a folder of them."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity
from wbdwi.core.geometry import Grid
from wbdwi.formats.image_checks import has_suffix
from wbdwi.formats.images import image_stem
from wbdwi.formats.masks.choosing import placed
from wbdwi.formats.masks.files import MASK_FORMATS, first_word, possible_masks
from wbdwi.formats.masks.image_files import PAIR_HEADERS, read_image_segments
from wbdwi.formats.masks.segments import OTHER, UNNAMED, Segment, meaning_of


def read_segments(path: Path, grid: Grid, identity: Identity) -> list[Segment]:
    """`grid` and `identity` are those of the case that it is meant for."""
    if not (files := _files_under(path)):
        raise InputError(f"The folder {path.name} holds no mask.", MASK_FORMATS)
    found, others = [], []
    for file in files:
        if image_stem(file) is not None or has_suffix(file, *PAIR_HEADERS):
            segments = read_image_segments(file, grid)
            found.append(segments if file == path else [_named_for(file, each) for each in segments])
        else:
            others.append(file)
    if others:
        from wbdwi.formats.masks.dicom_files import read_dicom_segments  # pydicom is slow to load

        found += read_dicom_segments(others, path.name, grid, identity)
    _refuse_versions(found, grid, path.name)
    return [segment for segments in found for segment in segments]


def _files_under(path: Path) -> list[Path]:
    return [file for each in possible_masks(path) for file in _files_under(each)] if path.is_dir() else [path]


def _named_for(file: Path, segment: Segment) -> Segment:
    """In a folder with a file for each structure, the file's name is the structure's."""
    is_telling = segment.meaning == UNNAMED and meaning_of(first_word(file)) != OTHER
    return replace(segment, name=first_word(file)) if is_telling else segment


def _refuse_versions(files: list[list[Segment]], grid: Grid, name: str) -> None:
    """The files of a folder add up, unless two outline the same thing."""
    if len(files) < 2:
        return
    outlines = [
        (number, each.meaning, placed(each.pieces, grid, name)) for number, file in enumerate(files) for each in file
    ]
    for (file, meaning, one), (other_file, other_meaning, other) in combinations(outlines, 2):
        if file != other_file and meaning == other_meaning and 2 * one.among(other).sum() > max(len(one), len(other)):
            raise InputError(f"The folder {name} holds two versions of one outline.", "Keep the one that is to count.")
