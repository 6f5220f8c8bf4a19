"""Legs from mid-thigh to ankle, drawn from a few measurements, since no label map reaches below the knee."""

import numpy as np
from scipy import ndimage

from wbdwi.core.bones import bone_number
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.training.simulator.body import VOXEL_MM, Body
from wbdwi.training.simulator.tissues import Tissue

_HEIGHTS_MM = np.arange(-370, 260, VOXEL_MM)  # from the knee's joint line
_HALF_WIDTH_MM, _HALF_DEPTH_MM = 110, 130
# Rows of height; centre to the side and to the back; radius to the side and to the back; all in mm.
_MUSCLES = (
    (-370, 3, 5, 31, 31),
    (-290, 3, 10, 31, 32),
    (-140, 3, 22, 52, 52),
    (-60, 2, 17, 47, 47),
    (0, 0, 10, 46, 45),
    (50, 0, 8, 48, 50),
    (130, -4, 8, 58, 62),
    (260, -10, 12, 74, 78),
)
_FEMUR = ((2, 0, 0, 26, 14), (12, 0, 2, 37, 28), (30, 0, 0, 39, 30), (55, 0, -6, 27, 20), (100, 1, -8, 18, 16))
_FEMUR_SHAFT = ((150, 3, -10, 15, 14.5), (260, 8, -14, 13.5, 14.5))
_TIBIA_ANKLE = ((-370, -3, -3, 23, 20), (-345, -4, -4, 19, 17), (-290, -8, -6, 12, 12))
_TIBIA = ((-150, -12, -15, 12.5, 15), (-75, -7, -10, 18, 20), (-35, -2, -2, 31, 24), (-12, 0, 2, 37, 25))
_PLATEAU = ((-4, 0, 2, 33, 22),)
_FIBULA = ((-370, 27, 10, 8, 11), (-300, 20, 12, 6, 7), (-150, 27, 16, 7, 8), (-65, 31, 20, 6, 7))
_FIBULA_HEAD = ((-38, 33, 23, 12, 12), (-24, 33, 24, 6, 6))
_PATELLA = ((14, 2, -42, 5, 3), (26, 2, -43, 19, 8), (42, 2, -42, 22, 10), (58, 2, -38, 10, 5))
_COMPARTMENTS = 11


def draw_legs(rng: np.random.Generator) -> Body:
    gap = np.zeros((len(_HEIGHTS_MM), _HALF_DEPTH_MM, 30), np.uint8)
    right, left = _leg(rng)[:, :, ::-1], _leg(rng)
    overlap = int(rng.integers(10, 30))
    right[:, :, -overlap:] = np.maximum(right[:, :, -overlap:], left[:, :, :overlap])
    tissues = np.concatenate([gap, right, left[:, :, overlap:], gap], axis=2)
    names = np.where(_HEIGHTS_MM > 0, bone_number("femur"), bone_number("other")).astype(np.uint8)
    return Body(Volume(tissues, Grid.centred(tissues.shape, VOXEL_MM)), np.ones_like(tissues) * names[:, None, None])


def _leg(rng: np.random.Generator) -> np.ndarray:
    """A left leg."""
    back, side = np.ogrid[-_HALF_DEPTH_MM:_HALF_DEPTH_MM:VOXEL_MM, -_HALF_WIDTH_MM:_HALF_WIDTH_MM:VOXEL_MM]
    turn = rng.uniform(-0.5, 0.3)
    side, back = (
        each.astype(np.float32)
        for each in (side * np.cos(turn) - back * np.sin(turn), side * np.sin(turn) + back * np.cos(turn))
    )
    height = _HEIGHTS_MM[:, None, None]

    def tube(rows: tuple[tuple[float, ...], ...], corners: float, scale: float = 1.0) -> np.ndarray:
        heights, *columns = np.array(rows).T
        x, y, width, depth = (
            ndimage.gaussian_filter1d(np.interp(height, heights, each), 2, axis=0).astype(np.float32)
            for each in columns
        )
        u, v = (side - x) / (width * scale), (back - y) / (depth * scale)
        ripple = np.sin(3 * np.arctan2(v, u) + np.float32(rng.uniform(0, 2 * np.pi))) * corners
        return (u * u + v * v < (1 + ripple) ** 2) & (height >= heights[0]) & (height <= heights[-1])

    femur = tube((*_FEMUR, *_FEMUR_SHAFT), 0.05)
    femur &= ~((height < 36) & ((side / 9) ** 2 + ((back - 24) / 26) ** 2 < 1))  # the notch between the condyles
    bones = femur | tube((*_TIBIA_ANKLE, *_TIBIA, *_PLATEAU), 0.1) | tube(_PATELLA, 0.08)
    bones |= tube((*_FIBULA, *_FIBULA_HEAD), 0.13)
    muscles = tube(_MUSCLES, 0.04, rng.uniform(0.9, 1.12))
    leg = np.zeros(bones.shape, np.uint8)
    leg[ndimage.binary_dilation(muscles | bones, iterations=1)] = Tissue.FAT

    # Fat parts the muscles, and takes their place about the knee.
    seeds = rng.uniform(-55, 65, (_COMPARTMENTS, 2, 1, 1)).astype(np.float32)
    nearest, second = np.sort(np.hypot(side - seeds[:, 0], back - seeds[:, 1]), axis=0)[:2]
    parting_mm = np.interp(height, (-370, -280, -70, -10, 50, 130, 260), (7, 1, 0.6, 7, 9, 3, 2)) * rng.uniform(
        0.3, 1.5
    )
    bare_shin = (height < -20) & (side < -4) & (back < -8)
    bare_knee = (height > -60) & (height < rng.uniform(45, 75)) & (back < 18)
    leg[muscles & (second - nearest > parting_mm) & ~bare_shin & ~bare_knee] = Tissue.MUSCLE
    leg[muscles & (np.hypot(side - 2, back - np.interp(height, (-370, 0, 260), (15, 38, 20))) < 4.5)] = Tissue.BLOOD
    cartilage = ndimage.binary_dilation(bones, iterations=int(rng.integers(1, 3)))
    leg[cartilage & (height > -14) & (height < 50)] = Tissue.JOINT
    leg[bones] = Tissue.LIMB
    return leg
