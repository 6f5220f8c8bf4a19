"""Maximum-intensity projections while the body turns about its long axis."""

from dataclasses import dataclass

import numpy as np

from wbdwi.core.geometry import Grid


@dataclass(frozen=True)
class Turntable:
    """Views of a canonical grid. At 0° the patient is seen from the front, with their left on the right."""

    grid: Grid
    radius_mm: float
    pixel_mm: float

    @classmethod
    def around(cls, grid: Grid, content: np.ndarray) -> "Turntable":
        """Just wide enough for `content`, an axial mask of what must stay in view."""
        offsets_mm = (np.argwhere(content) - (np.array(content.shape) - 1) / 2) * grid.spacing_mm[1:]
        radius_mm = np.linalg.norm(offsets_mm, axis=1).max(initial=20) + 2 * grid.spacing_mm[1:].max()
        return cls(grid, float(radius_mm), float(grid.spacing_mm[1:].min()))

    @property
    def width(self) -> int:
        return 2 * round(self.radius_mm / self.pixel_mm) + 1

    def columns(self, array: np.ndarray) -> "Columns":
        """Head-to-foot columns, each contiguous in memory, so that a ray takes whole columns at a time."""
        used = array.any(axis=0)
        return Columns(self, np.ascontiguousarray(array[::-1, used].T), np.argwhere(used))


@dataclass(frozen=True)
class Columns:
    turntable: Turntable
    values: np.ndarray
    positions: np.ndarray

    def project(self, degrees: float) -> np.ndarray:
        """The largest value on each ray, with the head at the top. Every voxel lies on a ray, so none is missed."""
        grid, width = self.turntable.grid, self.turntable.width
        back, left = ((self.positions - (np.array(grid.shape[1:]) - 1) / 2) * grid.spacing_mm[1:]).T
        across = (left * np.cos(np.radians(degrees)) + back * np.sin(np.radians(degrees))) / self.turntable.pixel_mm
        # A voxel wider than a pixel covers several, or the picture would have empty stripes.
        reach = max(int(np.ceil(grid.spacing_mm[1:].max() / self.turntable.pixel_mm - 0.01)), 1)
        rays = np.floor(across + (width - reach) / 2 + 0.501).astype(np.int16)
        order = np.argsort(rays, kind="stable")
        ends = np.searchsorted(rays[order], np.arange(1 - reach, width + 1))
        picture = np.empty((width, self.values.shape[1]), self.values.dtype)
        for ray in range(width):
            self.values.take(order[ends[ray] : ends[ray + reach]], axis=0).max(axis=0, initial=0, out=picture[ray])
        return picture.T
