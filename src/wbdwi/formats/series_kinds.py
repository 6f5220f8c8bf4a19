"""Telling acquired DWI from everything else in a study, by what a DICOM header or its JSON sidecar calls it."""

import re
from dataclasses import dataclass
from functools import lru_cache

ADC_MAP = "a scanner ADC map, which is never fitted"
CALCULATED = "a calculated b-value image, which is never fitted"
OTHER_MAP = "a derived map, which is never fitted"
PICTURE = "a projection, reformat or phase image"
_DIXON_TYPES = {
    "water": {"WATER", "W"},
    "fat": {"FAT", "F"},
    "in": {"IN_PHASE", "IP"},
    "opp": {"OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OP"},
}
_DIXON_NAMES = {
    "water": "WATER|W",
    "fat": "FAT|F",
    "in": "IN ?PHASE|IN|IP",
    "opp": "(OPP|OPPOSED|OUT|OUT OF) ?PHASE|OPP|OP",
}
_DIXON_METHOD = re.compile(r"DIXON|VIBE|FLEX|IDEAL|WF[SI]|WFOP|QUICK3D")
_ADC_NAME = re.compile(r"(^D?|[^A-Z])ADC$|^D?ADC(?![A-Z])|^APPARENT DIFF")
_MAP_NAME = re.compile(r"^(EADC|EXPONENTIAL|FRACTIONAL ANISO)")
_CALCULATED_NAME = re.compile(r"CALC_BVAL|SYNTHETIC|COMPUTED|(?<![A-Z])[CS]DWI")
_MAP_TYPES = {"EADC", "EXP", "FA", "COLFA", "TENSOR", "TENSOR_B0", "DIFFUSION_ANISO", "DIFFUSION_ATTNTD"}
_DIXON_MAP_TYPES = {"FAT_FRACTION", "FAT_FRAC", "WATER_FRACTION", "FF"}
_PICTURE_TYPES = {"MPR", "PROJECTION IMAGE", "REFORMATTED", "INVERTED", "SCREEN SAVE", "P", "PHASE"}
_COMPOSED_WORDS = {"COMP", "COMPOSED", "MOBIVIEW", "PASTED"}
_REVERSED_WORDS = {"PA", "LR", "REV", "REVERSE", "REVERSED", "RPG"}


@dataclass(frozen=True)
class Kind:
    derived: str | None = None  # what it is, if it was made from other images
    dixon: str | None = None  # the contrast
    composed: bool = False  # stitched by the scanner, which scales each b-value on its own
    is_hearsay: bool = False  # only its description, or the type SECONDARY, says that it is derived


@lru_cache
def kind_of(image_types: tuple[str, ...], description: str, sequence_name: str) -> Kind:
    types, name = set(image_types), description.upper()
    composed = any(word in _COMPOSED_WORDS or word.startswith("COMP_") for word in [*types, *re.split("[_ -]", name)])
    derived = _derivation(types, name, sequence_name)
    dixon = None if derived else _dixon_contrast(types, name)
    derived = derived or (PICTURE if "SECONDARY" in types and not dixon else None)
    return Kind(derived, dixon, composed, is_hearsay=bool(derived) and not _derivation(types, "", sequence_name))


def names_reversed_polarity(name: str) -> bool:
    return not _REVERSED_WORDS.isdisjoint(re.findall("[A-Z]+", name.upper()))


def _derivation(types: set[str], name: str, sequence_name: str) -> str | None:
    # A protocol may be named "DWI with ADC", so a name alone does not condemn original images.
    if "ADC" in types or ("ORIGINAL" not in types and _ADC_NAME.search(name)):
        return ADC_MAP
    if types & (_MAP_TYPES | _DIXON_MAP_TYPES) or _MAP_NAME.search(name):
        return OTHER_MAP
    # Older Siemens software types these as plain TRACEW; the range of b-values in the sequence name gives them away.
    if "CALC_BVALUE" in types or _CALCULATED_NAME.search(name) or re.search(r"_b\d+_\d+", sequence_name):
        return CALCULATED
    return PICTURE if types & _PICTURE_TYPES or any(word.startswith("MIP") for word in types) else None


def _dixon_contrast(types: set[str], name: str) -> str | None:
    """By type; else by a name that starts or ends with the contrast, and names a Dixon method too."""
    if typed := next((contrast for contrast, words in _DIXON_TYPES.items() if words & types), None):
        return typed
    if not _DIXON_METHOD.search(name):
        return None
    words = " ".join(word for word in re.findall("[A-Z0-9]+", name) if word not in _COMPOSED_WORDS)
    named = (contrast for contrast, word in _DIXON_NAMES.items() if re.search(f"^({word}) | ({word})$", words))
    return next(named, None)
