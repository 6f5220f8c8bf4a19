"""Masks as single-layer Slicer segmentations (`.seg.nrrd`)."""

from pathlib import Path

import numpy as np

from wbdwi.core.colours import COLOURS, rgb
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volumes, write_volume

_CODES = {
    "skeleton": "SCT^85756007^Tissue~SCT^272673000^Bone",
    "lesions": "SCT^49755003^Morphologically Altered Structure~SCT^108369006^Neoplasm",
    "marrow": "SCT^85756007^Tissue~SCT^14016003^Bone marrow",
}
EDITABLE_MASKS = tuple(_CODES)
MASK_NAMES = ("skeleton", "lesions")  # on the DWI's grid
MARROW = "marrow"  # on the Dixon images'


def terminology(name: str) -> str:
    """A mask's category and type, as Slicer's `TerminologyEntry` tag spells them."""
    context = "Segmentation category and type - DICOM master list"
    return f"{context}~{_CODES[name]}~^^~Anatomic codes - DICOM master list~^^~^^"


def coded_concepts(name: str) -> list[list[str]]:
    """A mask's category and type, each as scheme, value and meaning."""
    return [concept.split("^") for concept in _CODES[name].split("~")]


def write_mask(mask: Volume, name: str, path: Path) -> None:
    fields = {
        "Segment0_ID": name,
        "Segment0_Name": name.capitalize(),
        "Segment0_Color": " ".join(f"{level:.3f}" for level in rgb(COLOURS[name])),
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(f"0 {length - 1}" for length in mask.grid.shape[::-1]),
        "Segment0_Tags": f"TerminologyEntry:{terminology(name)}|",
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
