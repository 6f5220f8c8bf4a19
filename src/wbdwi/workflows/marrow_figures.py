"""The report's pictures of marrow."""

from typing import Any

import numpy as np

from wbdwi.analysis.projection import grey_levels
from wbdwi.analysis.skeleton import uncertain_regions, uncertainty
from wbdwi.core.planes import PLANES
from wbdwi.core.volume import bounding_box
from wbdwi.formats.report.pictures import outlined_picture
from wbdwi.workflows.marrow_review import MarrowReview

_KEY_SLICES = 6
_UNSURE_LEVEL = 64
_HALF_DARK_MM = 25.0  # of marrow along a ray


def marrow_from_the_front(marrow: MarrowReview, unsure: np.ndarray | None = None) -> str:
    """Darker where a ray crosses more marrow, with the patient's right on the left."""
    mask = marrow.edited or marrow.automatic
    depth_mm = mask.array.sum(axis=1)[::-1] * mask.grid.spacing_mm[1]
    levels = (255 * 0.5 ** (depth_mm / _HALF_DARK_MM)).astype(np.uint8)
    outlines = {} if unsure is None else {"uncertainty": unsure.max(axis=1)[::-1]}
    return outlined_picture(levels, mask.grid.spacing_mm[::2], outlines)


def draw_marrow(marrow: MarrowReview) -> dict[str, Any]:
    image, mask = marrow.maps["image"], (marrow.edited or marrow.automatic).array
    unsure = uncertain_regions(uncertainty(marrow.maps["probability"])) >= _UNSURE_LEVEL
    axis = PLANES[marrow.record["plane"]][0]
    amounts = np.cumsum(mask.sum(axis=tuple({0, 1, 2} - {axis})) + 1e-6)
    chosen = np.unique(amounts.searchsorted(np.linspace(0, amounts[-1], 2 * _KEY_SLICES + 1)[1::2]))
    slices = []
    for index in chosen[::-1] if axis == 0 else chosen:
        signal, *layers = (each.take(index, axis)[:: -1 if axis else 1] for each in (image.array, mask, unsure))
        grey = grey_levels(np.sqrt(signal.clip(0)), max(float(np.percentile(signal, 99.5)), 1e-30) ** 0.5)
        box = bounding_box((grey > 90) | layers[0] | (not grey.any()), margin=6)
        outlines = {name: layer[box] for name, layer in zip(("marrow", "uncertainty"), layers, strict=True)}
        position = image.grid.to_patient(np.where(np.arange(3) == axis, index, np.array(image.grid.shape) / 2))
        picture = outlined_picture(grey[box], np.delete(image.grid.spacing_mm, axis), outlines)
        slices.append({"picture": picture, "letter": "SPL"[axis], "mm": float(position[2 - axis])})
    return {"front": marrow_from_the_front(marrow, unsure), "slices": slices}
