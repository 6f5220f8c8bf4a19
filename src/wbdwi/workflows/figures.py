"""The report's pictures, computed from maps and masks."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from wbdwi.analysis.projection import Turntable
from wbdwi.analysis.statistics import LesionRow
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.formats.report.pictures import Figures, KeySlice, grey_picture, outlined_picture, overlay_picture

STEP_DEGREES = 3
KEY_SLICES = 6
_LIFT_DARK_TISSUE = (255 * np.linspace(0, 1, 256) ** 0.6).astype(np.uint8)
_UNCERTAINTY_BLUR_MM = 12.0
_SURE_BELOW_BITS = 0.55


def draw_figures(
    high_b: Volume, maps: dict[str, Volume], masks: dict[str, Volume], rows: Sequence[LesionRow]
) -> Figures:
    grid = high_b.grid
    grey = _grey_levels(high_b.array)
    brightest = grey.max(axis=0)
    content = np.logical_or.reduce(
        [brightest >= brightest.mean(), *(mask.array.any(axis=0) for mask in masks.values())]
    )
    turntable = Turntable.around(grid, content)
    layers = {name: mask.array.view(np.uint8) * np.uint8(255) for name, mask in masks.items()}
    if "skeleton_uncertainty" in maps:
        layers["uncertainty"] = _uncertain_regions(maps["skeleton_uncertainty"])

    # The view from behind is the mirror image of the view from the front, so half a turn is enough.
    angles = range(0, 180, STEP_DEGREES)
    image = turntable.columns(grey)
    frames = {"image": [grey_picture(255 - image.project(angle)) for angle in angles]}
    for name, layer in layers.items():
        columns = turntable.columns(layer)
        frames[name] = [overlay_picture(columns.project(angle), name) for angle in angles]

    centres = grid.to_index(np.reshape([(row.l_mm, row.p_mm, row.s_mm) for row in rows], (-1, 3)))
    return Figures(
        frames=frames,
        step_degrees=STEP_DEGREES,
        width_mm=turntable.width * turntable.pixel_mm,
        height_mm=float(grid.size_mm[0]),
        lesion_offsets_mm=((centres - (np.array(grid.shape) - 1) / 2) * grid.spacing_mm).round(1).tolist(),
        key_slices=_key_slices(high_b.with_array(grey), maps["adc"], masks, centres, content),
    )


def _grey_levels(signal: np.ndarray) -> np.ndarray:
    """White at a high percentile of the frontal MIP, so that brain and spleen do not dim all else."""
    frontal = np.nan_to_num(np.fmax.reduce(signal, axis=1))
    tissue = frontal[frontal >= frontal.mean()]
    top = max(min(np.percentile(tissue, 99), 3.5 * np.median(tissue)), 1e-30)
    scaled = signal * np.float32(255 / top)
    return np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)


def _uncertain_regions(uncertainty: Volume) -> np.ndarray:
    """Every bone's surface is uncertain by a voxel; a local mean keeps only doubt that has some depth."""
    levels = (uncertainty.array * 255).astype(np.uint8)
    box = bounding_box(levels > 255 * _SURE_BELOW_BITS, margin=4)
    size = np.rint(_UNCERTAINTY_BLUR_MM / uncertainty.grid.spacing_mm).astype(int) | 1
    ramp = np.interp(np.arange(256) / 255, (_SURE_BELOW_BITS, 0.9), (0, 255)).astype(np.uint8)
    regions = np.zeros_like(levels)
    regions[box] = ramp[ndimage.uniform_filter(levels[box], size)]
    return regions


def _key_slices(
    grey: Volume, adc: Volume, masks: dict[str, Volume], centres: np.ndarray, content: np.ndarray
) -> list[KeySlice]:
    """Through the largest lesions, then evenly through the body."""
    count = grey.grid.shape[0]
    lesion_slices = np.rint(centres[:, 0]).astype(int)
    evenly = np.linspace(0, count - 1, KEY_SLICES + 2)[1:-1].round().astype(int)
    chosen = list(dict.fromkeys([*lesion_slices.tolist(), *evenly.tolist()]))[:KEY_SLICES]
    box = bounding_box(content, margin=6)
    spacing = grey.grid.spacing_mm[1:]
    slices = []
    for index in sorted(chosen, reverse=True):
        outlines = {name: mask.array[index][box] for name, mask in masks.items()}
        adc_grey = np.nan_to_num(adc.array[index][box] * (255 / 2500)).clip(0, 255).astype(np.uint8)
        lesion_outline = {name: outline for name, outline in outlines.items() if name == "lesions"}
        slices.append(
            KeySlice(
                s_mm=grey.grid.slice_height_mm(index),
                lesion_numbers=(np.flatnonzero(lesion_slices == index) + 1).tolist(),
                high_b=outlined_picture(_LIFT_DARK_TISSUE[grey.array[index][box]], spacing, outlines),
                adc=outlined_picture(adc_grey, spacing, lesion_outline),
            )
        )
    return slices
