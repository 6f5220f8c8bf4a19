"""Whether a mask from elsewhere can be what it is said to be, whatever went wrong with it."""

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_MOST_ML = 15_000.0  # more than any skeleton
_MOST_OF_THE_BODY = 0.8
_LARGEST_PHANTOM_ML = 3000.0  # a mask may fill a test object
_MOST_IN_AIR, _LITTLE_AIR = 0.5, 0.1
_BLOCK = 4  # pixels along each side; their mean quietens the noise in air


def require_plausible(mask: Volume, name: str, image: Volume, file_name: str) -> None:
    """`image` is on the mask's grid, and shows tissue brighter than air."""
    if not (voxels := Voxels.of(mask)):
        return
    tissue = _in_blocks(np.nan_to_num(image.array, posinf=0))
    tissue = tissue > tissue.mean(axis=(1, 2), keepdims=True) / 2
    if not tissue.any():
        return
    body = _between(tissue, axis=1) | _between(tissue, axis=2)  # bone is often as dark as air
    in_air = 1 - body[tuple(voxels.positions // np.array([[1], [_BLOCK], [_BLOCK]]))].mean()
    fills_it = (_in_blocks(mask.array)[tissue] > 0).mean() > _MOST_OF_THE_BODY
    is_inverted = fills_it and name == "lesions" and in_air > _LITTLE_AIR
    if voxels.volume_ml > (_LARGEST_PHANTOM_ML if fills_it else _MOST_ML) or is_inverted:
        raise InputError(
            f"{file_name} marks {voxels.volume_ml:.0f} ml, which is much or all of the body.",
            "Check that it is the mask, and not an image, the body's outline or an inverted mask.",
        )
    if in_air > _MOST_IN_AIR and not fills_it:
        raise InputError(
            f"{in_air:.0%} of the mask {file_name} lies outside the body.",
            "Check that it was drawn on this case, and that it was not mirrored or moved in saving.",
        )


def _in_blocks(array: np.ndarray) -> np.ndarray:
    padded = np.pad(array, [(0, 0), *((0, -length % _BLOCK) for length in array.shape[1:])], mode="edge")
    return padded.reshape(len(padded), -1, _BLOCK, padded.shape[2] // _BLOCK, _BLOCK).mean((2, 4), np.float32)


def _between(tissue: np.ndarray, axis: int) -> np.ndarray:
    from_the_end = np.flip(np.logical_or.accumulate(np.flip(tissue, axis), axis), axis)
    return np.logical_or.accumulate(tissue, axis) & from_the_end
