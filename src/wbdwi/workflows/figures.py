"""The report's pictures, computed from maps and masks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wbdwi.analysis.projection import Turntable, content_of, grey_levels, white_level
from wbdwi.analysis.skeleton import uncertain_regions
from wbdwi.analysis.statistics import LesionRow
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.core.voxels import Voxels
from wbdwi.formats.report.pictures import Figures, KeySlice, grey_picture, outlined_picture, overlay_picture

STEP_DEGREES = 3
KEY_SLICES = 6
_LIFT_DARK_TISSUE = (255 * np.linspace(0, 1, 256) ** 0.6).astype(np.uint8)


def draw_figures(
    high_b: Volume,
    maps: dict[str, Volume],
    masks: dict[str, Volume],
    rows: Sequence[LesionRow],
    candidates: Sequence[Mapping[str, Any]] = (),
) -> Figures:
    grid = high_b.grid
    grey = grey_levels(high_b.array, white_level(high_b.array))
    content = content_of(grey, map(Voxels.of, masks.values()))
    turntable = Turntable.around(grid, content)
    layers = {name: mask.array.view(np.uint8) * np.uint8(255) for name, mask in masks.items()}
    if "t_clusters" in maps:
        layers["clusters"] = (maps["t_clusters"].array > 0).view(np.uint8) * np.uint8(255)
    if "skeleton_uncertainty" in maps:
        layers["uncertainty"] = uncertain_regions(maps["skeleton_uncertainty"])

    # The view from behind is the mirror image of the view from the front, so half a turn is enough.
    angles = range(0, 180, STEP_DEGREES)
    image = turntable.columns(grey)
    frames = {"image": [grey_picture(255 - image.project(angle)) for angle in angles]}
    for name, layer in layers.items():
        columns = turntable.columns(layer)
        frames[name] = [overlay_picture(columns.project(angle), name) for angle in angles]

    centres = grid.to_index(np.reshape([(row.l_mm, row.p_mm, row.s_mm) for row in rows], (-1, 3)))
    others = grid.to_index(np.reshape([(row["l_mm"], row["p_mm"], row["s_mm"]) for row in candidates], (-1, 3)))
    return Figures(
        frames=frames,
        step_degrees=STEP_DEGREES,
        width_mm=turntable.width * turntable.pixel_mm,
        height_mm=float(grid.size_mm[0]),
        lesion_offsets_mm=_offsets_mm(centres, grid),
        candidate_offsets_mm=_offsets_mm(others, grid),
        key_slices=_key_slices(high_b.with_array(grey), maps["adc"], masks, centres, content),
    )


def _offsets_mm(indices: np.ndarray, grid: Grid) -> list[list[float]]:
    return ((indices - (np.array(grid.shape) - 1) / 2) * grid.spacing_mm).round(1).tolist()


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
