"""What each slice of a study is."""

import re
from dataclasses import dataclass

from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.series_kinds import Kind, kind_of

UNSUPPORTED = "in a mosaic or multi-frame file whose header does not say where its slices lie"
NO_B_VALUE = "DWI whose b-value was removed from the header"
NOT_DWI = "not diffusion-weighted"
_DWI_NAME = re.compile(r"DWI|DIFF|DTI", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Image:
    header: Header
    kind: Kind
    series: str
    echo_time_ms: int = 0  # near ones are one, so it is set once the whole study is known
    b_value: float | None = None
    b_source: str = ""
    reason_to_skip: str | None = None  # why it must not be fitted; None for acquired DWI


def classify(header: Header) -> Image:
    types, description = vendors.image_types(header), header.text("SeriesDescription")
    kind = kind_of(types, description, vendors.sequence_name(header))
    image = Image(header, kind, header.text("SeriesInstanceUID"))
    if header.text("Modality") != "MR" or not header.file.has_pixels:
        image.kind, image.reason_to_skip = Kind(), "not an MR image"
    elif header.part is None and ("MOSAIC" in types or "VFRAME" in types or (header.number("NumberOfFrames") or 1) > 1):
        image.kind, image.reason_to_skip = Kind(), kind.derived or UNSUPPORTED
    elif kind.derived:
        image.reason_to_skip = kind.derived
    elif (stated := vendors.b_value(header)) and (stated[0] or not kind.dixon):  # DWI may be typed as water
        image.kind = Kind(composed=kind.composed)
        image.b_value, image.b_source = stated
    elif kind.dixon:
        image.reason_to_skip = f"Dixon ({kind.dixon}), not DWI"
    else:
        is_dwi = "DIFFUSION" in types or "EP" in header.words("ScanningSequence") or _DWI_NAME.search(description)
        image.reason_to_skip = NO_B_VALUE if is_dwi else NOT_DWI
    return image
