"""Parallel imaging can leave a copy of the spleen or a kidney on the spine, where it passes for disease."""

import numpy as np

from wbdwi.analysis.morphology import parts
from wbdwi.analysis.picking import with_rim
from wbdwi.core.exam import Notice
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_SMALLEST_ML = 10.0  # a smaller lesion resembles some part of an organ by chance
_SHIFTS_MM = (50.0, 220.0)
_RIM_MM = 8.0
_LEAST_ORGAN_SHARE, _LEAST_CORRELATION, _MOST_GAIN = 0.8, 0.7, 2.0


def ghosts_among(lesions: Voxels, signal: Volume, organs: Volume) -> list[Voxels]:
    """The lesions that, with their surroundings, repeat an organ in the same rows or columns."""
    return [each for each in parts(lesions) if each.volume_ml >= _SMALLEST_ML and _repeats(each, signal, organs)]


def ghost_notice(ghost: Voxels) -> Notice:
    height_mm = ghost.grid.to_patient(ghost.positions.mean(axis=1))[2]
    message = (
        f"{ghost.volume_ml:.0f} ml of bright signal at S = {height_mm:.0f} mm has the shape of an organ beside it, "
        "so it was taken for that organ's ghost and is not in TDV. Check it, and add it if it is disease."
    )
    return Notice("ghost-excluded", message)


def _repeats(lesion: Voxels, signal: Volume, organs: Volume) -> bool:
    spacing_mm, inside = lesion.grid.spacing_mm, _sampled(lesion, 300)
    for axis in (1, 2):
        steps = np.arange(*np.rint(np.divide(_SHIFTS_MM, spacing_mm[axis])).astype(int))
        shifts = np.concatenate([steps, -steps])
        shifts = shifts[_shifted(organs, inside, axis, shifts).mean(axis=1) >= _LEAST_ORGAN_SHARE]
        own, *others = np.median(_shifted(signal, inside, axis, np.append(0, shifts)), axis=1)
        shifts = shifts[own <= _MOST_GAIN * np.array(others)]
        if len(shifts):
            around = _sampled(with_rim(lesion, np.rint(_RIM_MM / spacing_mm * (0, 1, 1)).astype(int)), 3000)
            with np.errstate(invalid="ignore"):  # an even patch correlates with nothing
                correlations = np.corrcoef(_shifted(signal, around, axis, np.append(0, shifts)))[0, 1:]
            if (correlations >= _LEAST_CORRELATION).any():
                return True
    return False


def _sampled(voxels: Voxels, most: int) -> np.ndarray:
    return voxels.positions[:, :: len(voxels) // most + 1]


def _shifted(image: Volume, positions: np.ndarray, axis: int, shifts: np.ndarray) -> np.ndarray:
    """A row of values for each shift. What leaves the field of view comes back in at the other side."""
    moved = list(positions)
    moved[axis] = (positions[axis] + shifts[:, None]) % image.grid.shape[axis]
    return np.nan_to_num(image.array[tuple(moved)])
