"""Which of a file's segments make up a mask, and putting them on the case's grid."""

from collections.abc import Sequence

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.masks.segments import NO_DISEASE, OTHER, OUTLINE, UNNAMED, Segment
from wbdwi.formats.masks.values import neighbours

_SKELETON_SIZED_ML = 500.0
_MOST_ENCLOSED = 1 / 3  # of a lesion's surface; neighbours share a face or two
_PARTS = {"lesions": ("lesions",), "skeleton": ("skeleton", "marrow", "lesions"), "marrow": ("marrow", "lesions")}


def mask_among(segments: Sequence[Segment], wanted: str, grid: Grid, file_name: str) -> Voxels:
    """Segments that are named as another mask are left out. Where a name leaves a doubt, the file is refused."""
    meanings = [each.meaning for each in segments]
    if wanted == "marrow" and wanted not in meanings:  # whoever outlines marrow may call it bone
        meanings = [wanted if each == "skeleton" else each for each in meanings]
    own = {wanted, UNNAMED, OTHER, NO_DISEASE, *(["marrow"] if wanted == "skeleton" else [])}
    if segments and own.isdisjoint(meanings):
        raise InputError(
            f"{file_name} has no segment for the {wanted}: each is named as something else.",
            f"Name the segment that you mean {wanted.capitalize()}, or rename the file.",
        )
    for number, meaning in enumerate(meanings, start=1):
        is_odd = (meaning == OTHER and wanted in meanings) or (meaning == NO_DISEASE and len(segments) > 1)
        if is_odd and segments[number - 1].pieces:
            raise InputError(
                f"It is not clear from its name whether segment {number} of {file_name} is part of the {wanted}.",
                f"Name it {wanted.capitalize()} if it is, and delete it if it is not.",
            )
    chosen = [
        (meaning, placed(each.pieces, grid, file_name))
        for each, meaning in zip(segments, meanings, strict=True)
        if meaning != OUTLINE and meaning in (*own, *_PARTS[wanted])
    ]
    chosen = sorted((each for each in chosen if each[1]), key=lambda each: -len(each[1]))
    parts = [voxels for _, voxels in chosen]
    if wanted == "lesions" and len(parts) > 1 and chosen[0][0] != wanted and _may_be_bone(parts[0], parts[1:]):
        raise InputError(
            f"{file_name} holds several labels, and the largest may be the skeleton or an organ rather than a lesion.",
            "Save the lesions alone, or under one label, or as segments that are named Lesions and Skeleton.",
        )
    return union(parts, grid)


def union(parts: Sequence[Voxels], grid: Grid) -> Voxels:
    if len(parts) == 1:
        return parts[0]
    return Voxels(np.unique(np.concatenate([Voxels.none(grid).indices, *(each.indices for each in parts)])), grid)


def placed(pieces: Sequence[Voxels], grid: Grid, file_name: str) -> Voxels:
    """Editors crop masks, reorder their axes and draw them on other images of the exam."""
    return union([_on_grid(piece, grid, file_name) for piece in pieces if piece], grid)


def _on_grid(piece: Voxels, grid: Grid, file_name: str) -> Voxels:
    if piece.grid.matches(grid):
        return Voxels(piece.indices, grid)
    index = grid.to_index(piece.grid.to_patient(piece.positions.T))
    if (outside := ((index < -1) | (index > grid.shape)).any(axis=1)).any():
        raise InputError(
            f"{max(outside.mean(), 0.01):.0%} of the mask {file_name} lies outside this case's images.",
            "Check that it was drawn on this case, and saved with its position.",
        )
    # Only the box around it is resampled, since a file may hold hundreds of labels.
    first = piece.positions.min(axis=1)
    array = np.zeros(piece.positions.max(axis=1) - first + 1, bool)
    array[tuple(piece.positions - first[:, None])] = True
    cropped = Volume(array, piece.grid.window(first, array.shape))
    corners = grid.to_index(cropped.grid.corners_mm(0.5))
    start, end = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    return Voxels.in_box(cropped.resampled(grid.window(start, (end - start + 1).tolist())).array, start, grid)


def _may_be_bone(largest: Voxels, others: Sequence[Voxels]) -> bool:
    rest = union(others, largest.grid)
    around = Voxels(np.unique(neighbours(rest)), rest.grid) - (rest - largest)
    is_enclosed = len(around) and around.among(largest).mean() > _MOST_ENCLOSED
    return bool(is_enclosed or largest.volume_ml > _SKELETON_SIZED_ML)
