"""Telling acquired DWI from everything else in a study."""

import re

from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.dicom.vendors import b_value

ADC_MAP = "a scanner ADC map, which is never fitted"
UNSUPPORTED = "in a tiled or multi-frame layout that this version cannot unpack"
NO_B_VALUE = "DWI whose b-value was removed from the header"
NOT_DWI = "not diffusion-weighted"
_DIXON_TYPES = {
    "water": {"WATER", "W"},
    "fat": {"FAT", "F"},
    "in": {"IN_PHASE", "IP"},
    "opp": {"OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OP"},
}
_DIXON_NAME_ENDINGS = {"W": "water", "F": "fat", "IN": "in", "OPP": "opp"}
_ADC_NAME = re.compile(r"(^D?|[^A-Z])ADC$|^D?ADC(?![A-Z])|^APPARENT DIFF")
_MAP_NAME = re.compile(r"^(EADC|EXPONENTIAL|FRACTIONAL ANISO)")
_CALCULATED_NAME = re.compile(r"CALC_BVAL|SYNTHETIC|COMPUTED|(?<![A-Z])CDWI")
_MAP_TYPES = {"EADC", "EXP", "FA", "COLFA", "TENSOR", "TENSOR_B0", "DIFFUSION_ANISO", "DIFFUSION_ATTNTD"}
_PICTURE_TYPES = {"MPR", "PROJECTION IMAGE", "REFORMATTED", "SECONDARY", "INVERTED", "SCREEN SAVE", "P", "PHASE"}


def reason_to_skip(header: Header) -> str | None:
    """Why this image must not be fitted; None for acquired DWI."""
    types, description = set(header.words("ImageType")), header.text("SeriesDescription").upper()
    if header.text("Modality") != "MR" or "PixelData" not in header.dataset:
        return "not an MR image"
    # A protocol may be named "DWI with ADC", so a name alone does not condemn original images.
    if "ADC" in types or ("ORIGINAL" not in types and _ADC_NAME.search(description)):
        return ADC_MAP
    if types & _MAP_TYPES or _MAP_NAME.search(description):
        return "a map derived from the DWI, which is never fitted"
    # Older Siemens software types these as plain TRACEW; the range of b-values in the sequence name gives them away.
    has_b_range = re.search(r"_b\d+_\d+", header.text("SequenceName"))
    if "CALC_BVALUE" in types or _CALCULATED_NAME.search(description) or has_b_range:
        return "a calculated b-value image, which is never fitted"
    if contrast := dixon_contrast(header):
        return f"Dixon ({contrast}), not DWI"
    if types & _PICTURE_TYPES or any(word.startswith("MIP") for word in types):
        return "a projection, reformat or phase image"
    if b_value(header) is None:
        return NO_B_VALUE if "DIFFUSION" in types else NOT_DWI
    holds_many = types & {"MOSAIC", "VFRAME"} or (header.number("NumberOfFrames") or 1) > 1
    return UNSUPPORTED if holds_many and header.own is None else None


def dixon_contrast(header: Header) -> str | None:
    types, description = set(header.words("ImageType")), header.text("SeriesDescription").upper()
    typed = next((name for name, words in _DIXON_TYPES.items() if words & types), None)
    return typed or (_DIXON_NAME_ENDINGS.get(description.rpartition("_")[2]) if "DIXON" in description else None)


def is_composed(header: Header) -> bool:
    """Stitched by the scanner, which scales each b-value on its own."""
    words = [*header.words("ImageType"), *re.split(r"[_ -]", header.text("SeriesDescription").upper())]
    return any(word in ("COMP", "COMPOSED", "MOBIVIEW", "PASTED") or word.startswith("COMP_") for word in words)
