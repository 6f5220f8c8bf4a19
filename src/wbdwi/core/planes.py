"""The three planes that a scan may be acquired in."""

from wbdwi.core.geometry import Grid

PLANES = {"axial": (0, 1, 2), "coronal": (1, 0, 2), "sagittal": (2, 1, 0)}
"""Canonical axes in the order of slices, rows and columns."""

_THICK_SLICES = 1.2  # times the other sides of a voxel
_SLAB_MM = 130.0


def plane_of(grid: Grid) -> str:
    """The plane in which the scan is sharpest; with cubic voxels, that of a slab; or else axial."""
    spacing_mm, size_mm = grid.canonical().spacing_mm, grid.canonical().size_mm
    _, middle, thickest = sorted(spacing_mm)
    if thickest > _THICK_SLICES * middle:
        return list(PLANES)[spacing_mm.argmax()]
    return list(PLANES)[size_mm.argmin() if size_mm.min() < _SLAB_MM else 0]
