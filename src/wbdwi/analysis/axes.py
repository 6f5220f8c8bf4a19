"""A lesion's diameters in the axial plane, as RECIST measures them."""

import numpy as np
from scipy import ndimage

from wbdwi.core.voxels import Voxels

_ANGLES = np.radians(np.arange(0, 180, 3))
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_WITHIN_A_SLICE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def axes_mm(lesion: Voxels) -> tuple[float, float]:
    """The longest diameter of any cross-section, and the longest one at a right angle to it in that cross-section.

    Two lobes that meet only in another slice are not measured as one.
    """
    positions = lesion.positions - lesion.positions.min(axis=1, keepdims=True)
    inside = np.zeros(positions.max(axis=1) + 1, bool)
    inside[tuple(positions)] = True
    sections = ndimage.label(inside, _WITHIN_A_SLICE)[0][tuple(positions)]
    order, pixel_mm = np.argsort(sections, kind="stable"), lesion.grid.spacing_mm[1:]
    sections, points_mm = sections[order], positions[1:, order].T * pixel_mm

    along_mm, starts = points_mm @ _DIRECTIONS, np.flatnonzero(np.diff(sections, prepend=0))
    spans_mm = np.maximum.reduceat(along_mm, starts) - np.minimum.reduceat(along_mm, starts)
    # Neighbouring sections are often as long, to a part of a pixel; the largest of them is the lesion's middle.
    is_longest = spans_mm.max(axis=1) >= spans_mm.max() - pixel_mm.min() / 4
    section = np.where(is_longest, np.bincount(sections)[1:], 0).argmax()
    angle = spans_mm[section].argmax()
    chosen, long = sections == section + 1, _DIRECTIONS[:, angle]
    short = np.array([long[1], -long[0]])
    long_step_mm, short_step_mm = np.hypot(*(long * pixel_mm)), np.hypot(*(short * pixel_mm))

    # Strips across the long axis, so that a curved rib is as wide as it is thick, and not as its bow.
    strips = np.rint(along_mm[chosen, angle] / (1.5 * long_step_mm)).astype(int)
    strips, across_mm = strips - strips.min(), points_mm[chosen] @ short
    low, high = np.full(strips.max() + 1, np.inf), np.full(strips.max() + 1, -np.inf)
    np.minimum.at(low, strips, across_mm)
    np.maximum.at(high, strips, across_mm)
    lengths = _edge_to_edge(spans_mm[section, angle], long_step_mm), _edge_to_edge((high - low).max(), short_step_mm)
    return max(lengths), min(lengths)


def _edge_to_edge(between_centres_mm: float, pixel_mm: float) -> float:
    """Of the pixels along a curved edge, the outermost has its centre about a quarter of a pixel inside it."""
    return float(max(between_centres_mm + pixel_mm / 2, pixel_mm))
