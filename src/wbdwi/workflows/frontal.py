"""Single MIPs from the front, for pages that show several exams."""

import numpy as np

from wbdwi.analysis.projection import grey_levels, white_level
from wbdwi.core.volume import Volume
from wbdwi.formats.report.pictures import outlined_picture
from wbdwi.workflows.marrow_figures import marrow_from_the_front
from wbdwi.workflows.review import Review, high_b_name


def frontal_mip(image: Volume, white: float, lesions: Volume | None) -> str:
    """In inverted grey, with the lesions outlined and the patient's right on the left."""
    levels = 255 - grey_levels(np.fmax.reduce(image.array, axis=1)[::-1], white)
    outlines = {} if lesions is None else {"lesions": lesions.array.max(axis=1)[::-1]}
    return outlined_picture(levels, image.grid.spacing_mm[::2], outlines)


def thumbnail(review: Review) -> str:
    if review.marrow and not review.maps:
        return marrow_from_the_front(review.marrow)
    high_b = review.maps[high_b_name(review.provenance)]
    return frontal_mip(high_b, white_level(high_b.array), review.masks.get("lesions"))
