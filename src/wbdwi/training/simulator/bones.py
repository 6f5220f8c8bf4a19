"""A body's bones with a smooth surface and a cortex, finer than its voxels, as Dixon images show them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from wbdwi.core.volume import bounding_box
from wbdwi.training.simulator.body import VOXEL_MM, Body, distance_mm, fill_slices
from wbdwi.training.simulator.tissues import BONE, CANAL, MARROW, VERTEBRAE, Tissue

STEPS_PER_MM = 8  # of the distances, which are stored as bytes
OUTSIDE_MM = -3.0
_CORTEX_MM = {Tissue.SKULL: 1.6, Tissue.PELVIS: 1.2, Tissue.OTHER_BONE: 0.8} | dict.fromkeys(VERTEBRAE, 0.75)
_THIN_CORTEX_MM = 0.9
_SHAFT_RADIUS_MM = (15.5, 20.0)  # a long bone is all shaft below the first, and all end above the second
_SHAFT_CORTEX_SHARE = 0.42
_YIELDING = (Tissue.FAT, Tissue.MUSCLE, Tissue.UNLABELLED, Tissue.SMALL_VESSEL, Tissue.NODE)


@dataclass(frozen=True, eq=False)
class BonyBody:
    surroundings: Body  # the outer layer of each bone is given to the tissue beside it
    bone: np.ndarray  # the `Tissue` of the bone in or next to each voxel
    depth: np.ndarray  # below the bone's surface
    cortex: np.ndarray  # its thickness

    @cached_property
    def bone_indices(self) -> np.ndarray:
        return np.argwhere(self.depth[::2, ::2, ::2] > 0).astype(np.int16) * 2

    @cached_property
    def spine_indices(self) -> np.ndarray:
        return self.bone_indices[np.isin(self.bone[tuple(self.bone_indices.T)], VERTEBRAE)]

    @cached_property
    def hip_and_limb_indices(self) -> np.ndarray:
        return self.bone_indices[np.isin(self.bone[tuple(self.bone_indices.T)], (Tissue.PELVIS, Tissue.LIMB))]

    @cached_property
    def lumbar_indices(self) -> np.ndarray:
        """In the vertebral bodies and the middle of the sacrum."""
        at = tuple(self.bone_indices.T)
        deep = self.bone_indices[(self.bone[at] == Tissue.LUMBOSACRAL_SPINE) & (self.depth[at] > 6 * STEPS_PER_MM)]
        return deep[np.abs(deep[:, 2] - np.median(deep[:, 2])) * VOXEL_MM < 16] if len(deep) else deep


def with_bones(body: Body) -> BonyBody:
    tissues = body.tissues.array.copy()
    box = bounding_box(_is_any(tissues, BONE), margin=3)
    part = tissues[box]
    _fill_out_spine(part)
    is_bone = _is_any(part, BONE)
    bone, depth, cortex = (np.zeros(tissues.shape, kind) for kind in (np.uint8, np.int8, np.uint8))
    named = part * _is_any(part, MARROW)
    for _ in range(2):
        named = np.where(named > 0, named, ndimage.maximum_filter(named, 3))
    bone[box] = np.where(is_bone & (named == 0), Tissue.PELVIS, named)

    depth_mm = (ndimage.distance_transform_edt(is_bone).astype(np.float32) - 0.5) * VOXEL_MM
    depth_mm[~ndimage.binary_dilation(is_bone)] = OUTSIDE_MM
    depth[:] = OUTSIDE_MM * STEPS_PER_MM
    depth[box] = np.rint(ndimage.gaussian_filter(depth_mm, 0.55, radius=1).clip(max=15) * STEPS_PER_MM)
    cortex[box] = np.rint(_cortex_mm(bone[box], depth_mm) * STEPS_PER_MM)

    beside = ndimage.maximum_filter(part * ~is_bone, 3)
    part[is_bone] = np.where(beside > 0, beside, bone[box])[is_bone]
    return BonyBody(Body(body.tissues.with_array(tissues)), bone, depth, cortex)


def _is_any(tissues: np.ndarray, wanted: tuple[Tissue, ...]) -> np.ndarray:
    return np.isin(np.arange(len(Tissue)), wanted)[tissues]


def _cortex_mm(bone: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
    thickness = np.array([_CORTEX_MM.get(each, _THIN_CORTEX_MM) for each in Tissue], np.float32)[bone]
    limb = bone == Tissue.LIMB
    coarse = (depth_mm * limb)[::2, ::2, ::2]
    at = tuple(each // 2 for each in np.nonzero(limb))
    radius, widest_near = (
        ndimage.uniform_filter(ndimage.maximum_filter(coarse, size), 3)[at] + 1 for size in (7, (15, 13, 13))
    )
    shaft = np.interp(widest_near, _SHAFT_RADIUS_MM, (1, 0))
    thickness[limb] += shaft * (_SHAFT_CORTEX_SHARE * radius - _THIN_CORTEX_MM).clip(min=0)
    return thickness


def _fill_out_spine(tissues: np.ndarray) -> None:
    """Discs reach the rim of their vertebrae, and the canal touches them; label maps leave gaps."""
    vertebrae = _is_any(tissues, VERTEBRAE)
    if not vertebrae.any():
        return
    box = bounding_box(vertebrae, margin=8)
    part, vertebrae = tissues[box], vertebrae[box]
    part[ndimage.binary_dilation(_is_any(part, CANAL)) & _is_any(part, _YIELDING)] = Tissue.CSF
    enclosed = fill_slices(ndimage.binary_closing(vertebrae, np.ones((1, 3, 3), bool)) | vertebrae)
    part[ndimage.binary_opening(enclosed & _is_any(part, _YIELDING), np.ones((3, 2, 2), bool))] = Tissue.CSF  # sacral
    column = ndimage.binary_opening(vertebrae | (part == Tissue.DISC), np.ones((2, 6, 6), bool))
    closed = distance_mm(distance_mm(column) > 24) > 23
    gaps = (part == Tissue.DISC) | (closed & _is_any(part, _YIELDING))
    # What fills the waist of a vertebra is too narrow to be a disc.
    core = ndimage.binary_opening(gaps, np.ones((1, 5, 5), bool))
    discs = ndimage.binary_dilation(core, iterations=3, mask=gaps)
    part[(part == Tissue.DISC) & ~discs] = Tissue.UNLABELLED
    part[ndimage.binary_dilation(discs, np.ones((1, 3, 3), bool)) & _is_any(part, _YIELDING)] = Tissue.DISC
    # The annulus is no brighter than muscle.
    inner = ndimage.binary_erosion(vertebrae | (part == Tissue.DISC), np.ones((1, 7, 7), bool))
    part[(part == Tissue.DISC) & ~inner] = Tissue.CARTILAGE
