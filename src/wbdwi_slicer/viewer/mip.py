"""The inverted MIP with its overlays, and what lies behind each of its pixels.

Slicer's own slab MIP does not project segmentations, so image and masks are projected here, into one colour picture.
"""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np
from PIL import Image, ImageDraw

from wbdwi.analysis.diffusion import computed_dwi, voxelwise_computed_dwi
from wbdwi.analysis.doubts import review_queue
from wbdwi.analysis.projection import Turntable, content_of, grey_levels, white_level
from wbdwi.analysis.skeleton import uncertain_regions, uncertainty
from wbdwi.analysis.statistics import adc_band_numbers
from wbdwi.core.colours import BAND_COLOURS, COLOURS, OPACITY, rgb
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.workflows.reading import Reading

_HEADROOM = 2.5  # levels above white are kept, so that brightness can change without projecting again
_PICK_WITHIN_MM = 6.0
_SLAB_MM = 2000.0  # so thick that the view cannot be scrolled off it
AUDIT_COLOUR = "#d020d0"
_DIXON_SHADE = 0.35  # a body in grey, behind the marrow


class Mip:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.image, self.white = reading.image, white_level(reading.image.array)
        grey = self._grey()
        self._turntable = Turntable.around(reading.grid, content_of(grey, reading.draft.masks.values()))
        self._columns = self._turntable.columns(grey)
        self._doubt = np.zeros(reading.grid.shape, np.uint8)
        if reading.is_analysed:
            entropy = reading.maps.get("skeleton_uncertainty") or uncertainty(reading.probability)
            self._doubt = uncertain_regions(entropy)
        self.disputed = Voxels.none(reading.grid)  # by a label audit
        self._doubt_columns = self._turntable.columns(self._doubt)
        self._search = reading.cluster_search()
        self._clusters: tuple[float, Voxels] = (0, Voxels.none(reading.grid))

    @property
    def has_t_map(self) -> bool:
        return self._search is not None

    def clusters(self, p_threshold: float) -> Voxels:
        if self._search and self._clusters[0] != p_threshold:
            self._clusters = p_threshold, self._search.find(p_threshold)
        return self._clusters[1]

    @cached_property
    def unsure_regions(self) -> list[Voxels]:
        """Where the network is undecided about the skeleton or the marrow, the most uncertain first."""
        return review_queue(Volume(self._doubt, self._reading.grid))

    def choose_image(self, kind: str, b_value: float) -> None:
        """`acquired`, `computed` at `b_value`, or `vcdwi`."""
        if kind == "acquired":
            self.image = self._reading.image
        else:
            # Slice by slice, into the same array each time: fresh memory costs more than the arithmetic.
            compute = partial(computed_dwi, b_value=b_value) if kind == "computed" else voxelwise_computed_dwi
            self.image, maps = self._computed, self._reading.maps
            for image, adc, s0 in zip(self.image.array, maps["adc"].array, maps["s0"].array, strict=True):
                image[:] = compute(adc, s0)
        self.white = white_level(self.image.array)
        self._columns = self._turntable.columns(self._grey())

    def plane(self, degrees: float) -> Grid:
        """Where the picture stands in the patient: through their centre, square to the rays."""
        grid, angle = self._reading.grid, np.radians(degrees)
        up, back, left = grid.axes.T
        right = left * np.cos(angle) + back * np.sin(angle)
        axes = np.column_stack([np.cross(right, up), -up, right])
        spacing = (_SLAB_MM, grid.spacing_mm[0], self._turntable.pixel_mm)
        return Grid.centred((1, grid.shape[0], self._turntable.width), spacing, grid.centre_mm, axes)

    def picture(
        self, degrees: float, layers: Collection[str], brightness: float, clusters: Voxels | None = None
    ) -> np.ndarray:
        brightness *= _DIXON_SHADE if self._reading.subject == "marrow" else 1
        levels = 255 - np.minimum(np.arange(256, dtype=np.float32) * _HEADROOM * brightness, 255)
        picture = np.repeat(levels[self._columns.project(degrees)][..., None], 3, axis=2)

        def tint(strength: np.ndarray, colour: str, opacity: float) -> None:
            where = strength > 0
            picture[where] += (np.multiply(rgb(colour), 255) - picture[where]) * (opacity * strength[where])[:, None]

        masks = self._reading.draft.masks
        if (name := self._reading.subject) in layers and name in masks:
            tint(self._turntable.shadow(masks[name], degrees) > 0, COLOURS[name], OPACITY[name])
        if "uncertainty" in layers:
            tint(self._doubt_columns.project(degrees) / 255, COLOURS["uncertainty"], OPACITY["uncertainty"])
        if clusters:
            tint(self._turntable.shadow(clusters, degrees) > 0, COLOURS["clusters"], OPACITY["clusters"])
        if "bands" in layers and "lesions" in masks:
            for colour, shown in zip(BAND_COLOURS.values(), self._bands(masks["lesions"], degrees), strict=True):
                tint(shown, colour, 0.9)
        elif "lesions" in layers and "lesions" in masks:
            tint(self._turntable.shadow(masks["lesions"], degrees) > 0, COLOURS["lesions"], OPACITY["lesions"])
        if self.disputed:
            tint(self._turntable.shadow(self.disputed, degrees) > 0, AUDIT_COLOUR, 0.9)
        return picture.astype(np.uint8)

    def lesion_voxel(self, position_mm: np.ndarray, degrees: float) -> int | None:
        """The brightest of the lesion voxels that show nearest to a point of the picture, if any is near."""
        lesions, plane = self._reading.draft.masks.get("lesions"), self.plane(degrees)
        if not lesions:
            return None
        pixels = np.column_stack(self._turntable.pixels(lesions, degrees))
        distance_mm = np.linalg.norm((pixels - np.rint(plane.to_index(position_mm)[1:])) * plane.spacing_mm[1:], axis=1)
        return self._brightest(lesions[distance_mm <= min(distance_mm.min(), _PICK_WITHIN_MM)])

    def brightest_voxel(self, position_mm: np.ndarray, degrees: float) -> int | None:
        """The voxel that gives the picture its grey at a point."""
        return self._brightest(self.behind([position_mm] * 2, degrees))

    def behind(self, outline_mm: Sequence[np.ndarray], degrees: float) -> Voxels:
        """All that shows within an outline on the picture."""
        plane = self.plane(degrees)
        region = Image.new("1", (plane.shape[2], plane.shape[1]))
        corners = np.rint(plane.to_index(outline_mm)[:, :0:-1])
        ImageDraw.Draw(region).polygon(corners.ravel().tolist(), fill=1, outline=1)
        return self._turntable.behind(np.array(region), degrees)

    @cached_property
    def _computed(self) -> Volume:
        return Volume(np.empty(self._reading.grid.shape, np.float32), self._reading.grid)

    def _grey(self) -> np.ndarray:
        grey = np.empty(self.image.grid.shape, np.uint8)
        for levels, image in zip(grey, self.image.array, strict=True):
            levels[:] = grey_levels(image, _HEADROOM * self.white)
        return grey

    def _brightest(self, voxels: Voxels) -> int | None:
        return int(voxels.indices[np.nan_to_num(voxels.values(self.image)).argmax()]) if voxels else None

    def _bands(self, lesions: Voxels, degrees: float) -> list[np.ndarray]:
        """For each ADC band, the pixels behind which most lesion voxels are of that band."""
        numbers = adc_band_numbers(lesions.values(self._reading.maps["adc"]))
        counts = np.array([self._turntable.shadow(lesions[numbers == band], degrees) for band in range(3)])
        return [(counts.argmax(axis=0) == band) & (counts[band] > 0) for band in range(3)]
