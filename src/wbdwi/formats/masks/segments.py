"""The parts of a segmentation, and what their names say that they are."""

import re
from dataclasses import dataclass

from wbdwi.core.voxels import Voxels

OUTLINE, NO_DISEASE, UNNAMED, OTHER = "outline", "no disease", "unnamed", "other"
_DENIAL = re.compile(r"\b(not?|non|normal|healthy|benign|exclu\w+|false|art[ei]facts?|reference)\b")
_DISEASE = re.compile(
    r"\b(l[eäé]si[oó]n\w*|tumou?r\w*|mets?|metasta\w+|neoplas\w+|disease|myeloma|lymphoma|mass|focal|diffuse|gtv|tdv)\b"
)
_ORGAN = re.compile(r"\b(liver|spleen|kidneys?|lungs?|heart|bladder|brain|muscles?|fat|canal|cord|bowel|aorta)\b")
_FILLERS = {"segment", "segmentation", "seg", "label", "roi", "voi", "mask", "automatic", "corrected", "edited"}
_WHOLE_NAMES = {
    "": UNNAMED,
    **dict.fromkeys(("skeleton", "skelett", "bone", "bones"), "skeleton"),
    **dict.fromkeys(("marrow", "bone marrow"), "marrow"),
    **dict.fromkeys(("body", "external", "skin", "outline", "couch", "background"), OUTLINE),
}


@dataclass(frozen=True, eq=False)
class Segment:
    """One label or structure of a file."""

    pieces: list[Voxels]  # each on a grid of the file's own
    name: str = ""  # may name the patient, so messages give a segment's number instead
    coded_type: str = ""  # the meaning of its code, such as "Neoplasm"

    @property
    def meaning(self) -> str:
        """The name of a mask, or one of this module's constants. A name that a reader typed outranks the code."""
        named, coded = meaning_of(self.name), meaning_of(self.coded_type)
        return coded if named in (UNNAMED, OTHER) and coded not in (UNNAMED, OTHER) else named


def meaning_of(name: str) -> str:
    words = " ".join(word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in _FILLERS)
    if _DISEASE.search(words) and not _DENIAL.search(words):
        return "lesions"
    return _WHOLE_NAMES.get(words, NO_DISEASE if _DENIAL.search(words) or _ORGAN.search(words) else OTHER)
