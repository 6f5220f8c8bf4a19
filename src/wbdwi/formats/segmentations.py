"""Masks as single-layer Slicer segmentations (`.seg.nrrd`)."""

from pathlib import Path

from wbdwi.core.colours import COLOURS, rgb
from wbdwi.core.exam import Identity
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import write_volume
from wbdwi.formats.masks.choosing import mask_among, placed
from wbdwi.formats.masks.reader import read_segments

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
    listed_in = "SlicerWBDWI" if name == MARROW else "DICOM master list"  # the extension brings the first
    context = f"Segmentation category and type - {listed_in}"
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


def read_mask(path: Path, grid: Grid, name: str | None = None) -> Volume:
    """A mask of any format, on `grid`: all its segments, or those that make up the mask called `name`."""
    segments = read_segments(path, grid, Identity())
    if name:
        return mask_among(segments, name, grid, path.name).mask()
    return placed([piece for segment in segments for piece in segment.pieces], grid, path.name).mask()
