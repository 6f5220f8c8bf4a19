"""Masks as single-layer Slicer segmentations (`.seg.nrrd`)."""

from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volumes, write_volume

_SEGMENTS = {
    "skeleton": ("Skeleton", "0.13 0.55 0.80", "SCT^91723000^Anatomical Structure~SCT^3138006^Bone"),
    "lesions": ("Lesions", "0.90 0.20 0.15", "SCT^49755003^Morphologically Abnormal Structure~SCT^52988006^Lesion"),
}
MASK_NAMES = tuple(_SEGMENTS)


def write_mask(mask: Volume, name: str, path: Path) -> None:
    title, colour, codes = _SEGMENTS[name]
    terminology = (
        f"Segmentation category and type - DICOM master list~{codes}~^^~Anatomic codes - DICOM master list~^^~^^"
    )
    fields = {
        "Segment0_ID": name,
        "Segment0_Name": title,
        "Segment0_Color": colour,
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(f"0 {length - 1}" for length in mask.grid.shape[::-1]),
        "Segment0_Tags": f"TerminologyEntry:{terminology}|",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    write_volume(mask, path, compress=True, fields=fields)


def read_mask(path: Path, grid: Grid) -> Volume:
    """Every non-zero voxel of every layer, on `grid`. Editors crop masks and reorder their axes."""
    layers = read_volumes(path)
    mask = layers[0].with_array(np.logical_or.reduce([np.nan_to_num(layer.array) != 0 for layer in layers]))
    if not mask.grid.matches(grid):
        index = grid.to_index(mask.grid.to_patient(np.argwhere(mask.array)))
        outside = ((index < -1) | (index > grid.shape)).any(axis=1)
        if outside.any():
            raise InputError(
                f"{outside.mean():.0%} of the mask {path.name} lies outside this case's images.",
                "Check that it was drawn on this case, and saved with its position.",
            )
    return mask.resampled(grid)
