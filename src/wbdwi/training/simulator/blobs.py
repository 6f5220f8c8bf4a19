"""Things that are painted into a body: lesions, small organs and decoys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache

import numpy as np

from wbdwi.analysis.diffusion import MM2_PER_UM2, MUSCLE_ADC_UM2_S
from wbdwi.training.simulator.body import VOXEL_MM, Body
from wbdwi.training.simulator.shapes import REACH, is_inside
from wbdwi.training.simulator.tissues import BONE, Tissue

SOFT_TISSUE = (Tissue.FAT, Tissue.MUSCLE, Tissue.UNLABELLED, Tissue.NODE, Tissue.SMALL_VESSEL)
ANY_TISSUE = tuple(each for each in Tissue if each != Tissue.AIR)
_NODULE_CELL_VOXELS = 2
_NODULE_CELLS = np.random.default_rng(0).random((32, 32, 32), np.float32)


class Role(IntEnum):
    """What a blob truly is."""

    FOCAL = 0
    DIFFUSE = 1
    NODULES = 2
    STUDDED_MARROW = 3  # between the nodules
    ORGAN = 4
    NODE = 5
    VISCERAL_LESION = 6
    HARMLESS = 7  # a cyst, an island of red marrow, metal or an artefact


DISEASE = (Role.FOCAL, Role.DIFFUSE, Role.NODULES)


@dataclass(frozen=True)
class Blob:
    centre_index: np.ndarray  # on the body's grid
    radii_mm: np.ndarray
    s0: float
    adc_um2_s: float
    role: Role = Role.FOCAL
    grows_in: tuple[Tissue, ...] = BONE
    shape: str = "oval"
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))  # a row for each radius
    roughness: float = 0.1
    seed: int = 0
    mottle: float = 0.15
    fat_fraction: float = 0.12
    filled_share: float = 1.0  # below 1, only scattered nodules of 4 mm are painted

    @property
    def signal(self) -> tuple[float, ...]:
        """As a row of a subject's signals."""
        return self.s0, self.adc_um2_s, self.mottle, self.fat_fraction, 1 + self.fat_fraction


def s0_for(b900_to_muscle: float, adc_um2_s: float) -> float:
    """Published brightness is given at b900, relative to muscle."""
    return b900_to_muscle * float(np.exp(900 * MM2_PER_UM2 * (adc_um2_s - MUSCLE_ADC_UM2_S)))


def paint(body: Body, blobs: Sequence[Blob], low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the body's voxels between two corners that blobs cover, and the last blob to cover each."""
    tissues = body.tissues.array
    owners, covered = np.zeros(tissues.size, np.int16), [np.zeros(0, np.int32)]
    for number, blob in enumerate(blobs):
        reach = REACH * np.linalg.norm(blob.axes * blob.radii_mm[:, None], axis=0) / VOXEL_MM
        start = np.maximum(blob.centre_index - reach, np.maximum(low, 0)).astype(int)
        stop = np.minimum(blob.centre_index + reach + 1, np.minimum(high, tissues.shape)).astype(int)
        if (stop > start).all():
            voxels = np.array(_table(blob.grows_in)[tissues[*map(slice, start, stop)]].nonzero()) + start[:, None]
            covered.append(np.ravel_multi_index(tuple(_within(blob, voxels)), tissues.shape).astype(np.int32))
            owners[covered[-1]] = number
    places = np.concatenate(covered)
    return places, owners[places]


def _within(blob: Blob, voxels: np.ndarray) -> np.ndarray:
    scale = (blob.axes * VOXEL_MM / blob.radii_mm[:, None]).astype(np.float32)
    points = scale @ np.subtract(voxels, blob.centre_index[:, None], dtype=np.float32)
    is_near = np.einsum("ij,ij->j", points, points) < REACH**2
    voxels = voxels[:, is_near][:, is_inside(blob.shape, points[:, is_near], blob.roughness, blob.seed)]
    if blob.filled_share < 1:
        cells = (voxels + blob.seed) // _NODULE_CELL_VOXELS % len(_NODULE_CELLS)
        voxels = voxels[:, _NODULE_CELLS[tuple(cells)] < blob.filled_share]
    return voxels


@cache
def _table(tissues: tuple[Tissue, ...]) -> np.ndarray:
    return np.isin(np.arange(len(Tissue)), tissues)
