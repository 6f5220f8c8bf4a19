"""From a point that the reader clicked to a region."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from wbdwi.analysis.lesions import RIM_VOXELS, LesionRule
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

REACH_MM = 40.0
NEAR_MM = 5.0
_EDGE_SHARES = (0.5, 0.6, 0.7, 0.8)  # of the peak: a blurred edge lies at half, and higher ones part it from marrow
_LEAST_CONTRAST = 1.5


def lesion_around(signal: Volume, adc_um2_s: Volume, skeleton: Volume, index: int) -> Voxels:
    """The bright spot at a voxel, out to the lowest edge that closes within reach.

    It need not lie in the skeleton, whose outline serves only to part it from something as bright, such as the cord.
    """
    grid = signal.grid
    reach = np.ceil(REACH_MM / grid.spacing_mm).astype(int)
    start = np.array(np.unravel_index(index, grid.shape)) - reach
    box = grid.window(start, (2 * reach + 1).tolist())
    brightness, adc = (np.nan_to_num(image.resampled(box).array) for image in (signal, adc_um2_s))
    smooth = ndimage.uniform_filter(brightness, (1, 3, 3))
    near = (NEAR_MM // grid.spacing_mm).astype(int) * (0, 1, 1)
    around = smooth[tuple(map(slice, reach - near, reach + near + 1))]
    peak = tuple(np.unravel_index(around.argmax(), around.shape) + reach - near)

    fluid = LesionRule.adc_range_um2_s[1]
    tissue = (adc <= fluid) | (adc[peak] > fluid)  # discs and the canal stay out, unless the spot itself is like them
    surroundings = brightness[brightness > 0]
    if surroundings.size and smooth[peak] >= _LEAST_CONTRAST * np.median(surroundings):
        for allowed, share in product((tissue, tissue & skeleton.resampled(box).array), _EDGE_SHARES):
            labels, _ = ndimage.label(allowed & (brightness >= share * smooth[peak]))
            spot = labels == labels[peak]
            if labels[peak] and spot.sum() == spot[1:-1, 1:-1, 1:-1].sum():
                return Voxels.in_box(spot, start, grid)
    raise InputError(
        f"No bright spot ends within {REACH_MM / 10:g} cm of that point.",
        "Click the middle of the lesion, or draw it with the brush.",
    )


def with_rim(lesion: Voxels, voxels: int | np.ndarray = RIM_VOXELS) -> Voxels:
    """`voxels` may differ between the axes."""
    start = lesion.positions.min(axis=1) - voxels
    inside = np.zeros(np.ptp(lesion.positions, axis=1) + 2 * voxels + 1, bool)
    inside[tuple(lesion.positions - start[:, None])] = True
    return Voxels.in_box(ndimage.maximum_filter(inside, 2 * voxels + 1), start, lesion.grid)


def nearest_part(parts: Sequence[Voxels], index: int, within_mm: float = NEAR_MM) -> int | None:
    """The place in `parts` of the one at this voxel, or nearest to it in the same slice."""
    best = None
    for place, part in enumerate(parts):
        if part.indices[0] - (size := part.grid.shape[1] * part.grid.shape[2]) < index < part.indices[-1] + size:
            offsets = part.positions - np.reshape(np.unravel_index(index, part.grid.shape), (3, 1))
            in_slice = offsets[:, offsets[0] == 0].T * part.grid.spacing_mm
            if (distance_mm := np.linalg.norm(in_slice, axis=1).min(initial=np.inf)) <= within_mm:
                best, within_mm = place, distance_mm
    return best


def centre_voxel(part: Voxels) -> int:
    """The voxel of the part nearest its centre of mass, which for a rib or a ring lies outside it."""
    offsets_mm = (part.positions.T - part.positions.mean(axis=1)) * part.grid.spacing_mm
    return int(part.indices[np.square(offsets_mm).sum(axis=1).argmin()])
