"""What the anatomy network says of each voxel besides its probabilities, as the bits of one small map."""

from collections.abc import Mapping

import numpy as np

from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

# Stored in cases, so these numbers never change.
BONE = 1  # as it was, without tumour that has grown out of it
POSSIBLE_LESION = 2
DIFFUSE = 4
MICRONODULAR = 8
NODE = 16
VISCUS = 32


def marks_from(bone: Voxels, possible: Voxels, lesions: Voxels, masks: Mapping[str, Volume]) -> Volume:
    """`masks` are the network's `diffuse`, `micronodular`, `nodes` and `viscera`, each kept where it has a meaning."""
    marked = {
        BONE: bone,
        POSSIBLE_LESION: possible,
        DIFFUSE: possible[possible.values(masks["diffuse"])],
        MICRONODULAR: bone[bone.values(masks["micronodular"])],
        NODE: Voxels.of(masks["nodes"]) - lesions,
        VISCUS: Voxels.of(masks["viscera"]) - lesions,
    }
    flat = np.zeros(np.prod(bone.grid.shape), np.uint8)
    for mark, voxels in marked.items():
        flat[voxels.indices] |= mark
    return Volume(flat.reshape(bone.grid.shape), bone.grid)


def has_mark(voxels: Voxels, marks: Volume, mark: int) -> np.ndarray:
    """A flag for each voxel."""
    return (voxels.values(marks) & mark) > 0


def marked(marks: Volume, mark: int) -> Voxels:
    return Voxels.of(marks.with_array((marks.array & mark) > 0))


def soft_tissue_kind(finding: Voxels, marks: Volume) -> str | None:
    """`node` or `viscus`, if the network takes most of it for one."""
    kinds = {"viscus": VISCUS, "node": NODE}
    return next((kind for kind, mark in kinds.items() if has_mark(finding, marks, mark).mean() > 0.5), None)
