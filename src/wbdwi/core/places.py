"""Where a finding lies, in words."""

from collections.abc import Mapping
from typing import Any

from wbdwi.core.regions import region_title

_BONE_TITLES = {
    "C": "cervical spine",
    "T": "thoracic spine",
    "L": "lumbar spine",
    "hip_bone": "hip bone",
    "other": "forearm or lower leg",
}
_KIND_TITLES = {"node": "node", "viscus": "organ", "other": "outside bone"}


def place_title(row: Mapping[str, Any]) -> str:
    """Such as "Left hip bone, paramedullary", from a row of `lesions.csv` or `candidates.csv`; empty if unknown."""
    kind, bone, side = row["kind"], row["bone"], row["side"]
    if kind in _KIND_TITLES:
        title = ", ".join(filter(None, [_KIND_TITLES[kind], side]))
    else:
        name = _BONE_TITLES.get(bone, bone) or region_title(row["region"] or "")
        title = name if side in (None, "midline") else f"{side} {name}".strip()
        title += ", paramedullary" if kind == "paramedullary" else ""
    return title[:1].upper() + title[1:]
