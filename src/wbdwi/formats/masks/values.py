"""What the numbers in a mask's voxels mean: labels, or shares of a voxel, or an image that is no mask."""

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_FEW_LABELS = 16
_MOST_TOUCHING = 0.8  # of a label map's voxels; in an image or a blurred rim, all have a neighbour of another value
_FULL_SCALES = (100, 255)  # besides 1
_OVERSHOOT = 1.5  # cubic and sinc interpolation ring around an edge
_FAINT, _SURE = 0.1, 0.9
_SPARSE, _LARGE_ML = 0.1, 100.0  # of the field; an image of any part of a body has more of either
_SAMPLE = 100_000
_TIED, _MANY_TIES = 0.1, 0.2
_MOST_DISAGREEMENT = 1.5  # between the volume above one half, and the sum of the shares


def labels_in(volume: Volume, file_name: str) -> dict[int, Voxels]:
    """The voxels of each label. Probabilities, and a mask that was resampled smoothly, are label 1 from one half up."""
    array = np.nan_to_num(volume.array, posinf=0, neginf=0) if volume.array.dtype.kind == "f" else volume.array
    marked = Voxels.of(volume.with_array(array))
    values = array.take(marked.indices)
    if not marked:
        return {}
    if values.min() == values.max() >= 1:
        return {round(float(values[0])): marked}
    is_whole = values.min() > 0 and np.array_equal(values, np.rint(values))
    if is_whole and (values.max() <= _FEW_LABELS or not _is_graded(array, marked[values < values.max()])):
        return {int(label): marked[values == label] for label in np.unique(values)}
    return {1: _from_half_up(array, marked, values.astype(np.float32), file_name)}


def neighbours(voxels: Voxels) -> np.ndarray:
    """Flat indices, a row for each of the six faces, in opposite pairs. At the grid's edge, the voxel's own."""
    shape = voxels.grid.shape
    moves = [side * step[:, None] for step in np.eye(3, dtype=np.int32) for side in (1, -1)]
    return np.array([np.ravel_multi_index(tuple(voxels.positions + move), shape, mode="clip") for move in moves])


def _is_graded(array: np.ndarray, voxels: Voxels) -> bool:
    sample = Voxels(voxels.indices[:: len(voxels) // _SAMPLE + 1], voxels.grid)
    around = array.take(neighbours(sample))
    return bool(((around != 0) & (around != array.take(sample.indices))).any(axis=0).mean() > _MOST_TOUCHING)


def _from_half_up(array: np.ndarray, marked: Voxels, values: np.ndarray, file_name: str) -> Voxels:
    top = float(values.max())
    scale = next((scale for scale in _FULL_SCALES if scale / _OVERSHOOT <= top <= scale * _OVERSHOOT), 1)
    shares = values / scale
    if top > scale * _OVERSHOOT or shares.min() < 1 - _OVERSHOOT:
        raise InputError(
            f"{file_name} holds an image, or labels that were blurred by resampling, and not a mask.",
            "Save the segmentation itself, as labels. To resample labels, take the nearest neighbour.",
        )
    inside, ties = shares >= 0.5, np.abs(shares - 0.5) < _TIED
    if ties.sum() > _MANY_TIES * inside.sum():  # a shift of half a voxel leaves a half on both sides; one side counts
        around = array.take(neighbours(marked[ties])).astype(np.float32)
        inside[ties] = np.array([1, 0.1, 0.01]) @ (around[::2] - around[1::2]) >= 0
    count, total = np.count_nonzero(inside), shares[shares > _FAINT].sum()
    is_vague = not count or max(count, total) > _MOST_DISAGREEMENT * min(count, total)
    if is_vague or _looks_like_tissue(marked, shares, inside):
        raise InputError(
            f"{file_name} holds an image, or probabilities so blurred that the volume depends on the threshold.",
            "Save a mask of zeros and ones, at the threshold that you mean.",
        )
    return marked[inside]


def _looks_like_tissue(marked: Voxels, shares: np.ndarray, inside: np.ndarray) -> bool:
    """An image is grey deep within what is bright, or far from it. A probability is so only near an edge."""
    bright = marked[inside]
    mask = bright.mask().array
    if len(bright) > _SPARSE * mask.size or bright.volume_ml > _LARGE_ML:
        step = len(bright) // _SAMPLE + 1
        deep = shares[inside][::step][mask.take(neighbours(Voxels(bright.indices[::step], bright.grid))).all(axis=0)]
        if len(deep) and np.median(deep) < _SURE:
            return True
    is_apart = ~mask.take(neighbours(marked[~inside & (shares > _FAINT)])).any(axis=0)
    return bool(is_apart.sum() > inside.sum())
