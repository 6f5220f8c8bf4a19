"""Telling acquired DWI from everything else in a study, and finding its b-value."""

import re

import numpy as np

from wbdwi.formats.dicom.headers import Header

ADC_MAP = "a scanner ADC map, which is never fitted"
UNSUPPORTED = "not classic Siemens DICOM, the only kind that this version reads"
NO_B_VALUE = "DWI whose b-value was removed from the header"
_SIEMENS = (0x0019, "SIEMENS MR HEADER")
_SEQUENCE_B_VALUE = re.compile(r"(?:ep|re)_b(\d+)(?:t|#\d+|[prs])?$")
_DIXON_TYPES = {"WATER": "water", "FAT": "fat", "IN_PHASE": "in", "OPP_PHASE": "opp", "OUT_PHASE": "opp"}
_DIXON_NAME_ENDINGS = {"W": "water", "F": "fat", "IN": "in", "OPP": "opp"}
_MAP_WORDS = {"EADC", "EXP", "FA", "COLFA", "TENSOR", "TENSOR_B0"}
_PICTURE_WORDS = {"MIP", "MPR", "PROJECTION IMAGE", "REFORMATTED", "SECONDARY", "INVERTED", "SCREEN SAVE"}


def reason_to_skip(header: Header) -> str | None:
    """Why this image must not be fitted; None for acquired DWI."""
    types = set(header.words("ImageType"))
    description = header.text("SeriesDescription").upper()
    ending = re.split(r"[^A-Z0-9]+", description)[-1]
    if header.text("Modality") != "MR" or "PixelData" not in header.dataset:
        return "not an MR image"
    if "ADC" in types or ending == "ADC":
        return ADC_MAP
    if types & _MAP_WORDS:
        return "a map derived from the DWI, which is never fitted"
    # Older software types these as plain TRACEW; the range of b-values in the sequence name gives them away.
    if "CALC_BVALUE" in types or "CALC_BVAL" in description or re.search(r"_b\d+_\d+", header.text("SequenceName")):
        return "a calculated b-value image, which is never fitted"
    if contrast := dixon_contrast(header):
        return f"Dixon ({contrast}), not DWI"
    is_classic = (
        header.number("NumberOfFrames") or 1
    ) == 1 and "PerFrameFunctionalGroupsSequence" not in header.dataset
    if "SIEMENS" not in header.text("Manufacturer").upper() or "MOSAIC" in types or not is_classic:
        return UNSUPPORTED
    if types & _PICTURE_WORDS or any(word.startswith("MIP") for word in types) or types & {"P", "PHASE"}:
        return "a projection, reformat or phase image"
    if b_value(header) is None:
        return NO_B_VALUE if "DIFFUSION" in types else "not diffusion-weighted"
    return None


def b_value(header: Header) -> float | None:
    for tag in ("DiffusionBValue", header.private_tag(*_SIEMENS, 0x0C)):
        if (value := header.number(tag)) is not None and value >= 0:
            return value
    named = _SEQUENCE_B_VALUE.search(header.text("SequenceName"))
    return float(named[1]) if named else None


def direction(header: Header) -> tuple[float, ...]:
    """The gradient's direction; empty for a trace image or b = 0."""
    raw = header.get(header.private_tag(*_SIEMENS, 0x0E))
    vector = np.frombuffer(raw, "<f8") if isinstance(raw, bytes) and len(raw) == 24 else np.empty(0)
    if not vector.size:
        vector = header.numbers(header.private_tag(*_SIEMENS, 0x0E))
    if "TRACEW" in header.words("ImageType") or not vector.any():
        return ()
    return tuple(np.round(vector, 2).tolist())


def dixon_contrast(header: Header) -> str | None:
    typed = next((_DIXON_TYPES[word] for word in header.words("ImageType") if word in _DIXON_TYPES), None)
    description = header.text("SeriesDescription").upper()
    return typed or (_DIXON_NAME_ENDINGS.get(description.rpartition("_")[2]) if "DIXON" in description else None)


def is_composed(header: Header) -> bool:
    """Stitched by the scanner, which scales each b-value on its own."""
    words = [*header.words("ImageType"), *header.text("SeriesDescription").upper().split("_")]
    return any(word in ("COMP", "COMPOSED") or word.startswith("COMP_") for word in words)
