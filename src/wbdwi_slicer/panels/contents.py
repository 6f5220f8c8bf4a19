"""What an exam holds, in words, from what `inspect` found."""

from collections import defaultdict
from typing import Any

from wbdwi_slicer.panels.texts import counted

_NAMES_LISTED = 2


def describe(found: dict[str, Any]) -> str:
    lines = ["No DWI"]
    if stations := found["stations"]:
        length_cm, b_values = _length_cm(found["station_grids"]), ", ".join(f"{b:g}" for b in found["b_values"])
        lines = [f"{counted(stations, 'station')} over {length_cm:.0f} cm, b = {b_values} s/mm²"]
    if dixon := dixon_among(found["contrasts"]):
        lines.append(f"Dixon: {', '.join(dixon)}")
    lines += [f"Warning: {each['message']}" for each in found["warnings"] if each["code"] != "no-dwi"]
    reasons = defaultdict(list)
    for each in found["left_out"]:
        reasons[each["detail"]].append(each["name"])
    for reason, names in reasons.items():
        more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
        lines.append(f"Left out, {reason}: {'; '.join(names[:_NAMES_LISTED])}{more}")
    return "\n\n".join(lines if reasons else [*lines, "Nothing is left out."])


def dixon_among(contrasts: list[str]) -> list[str]:
    return [name for name in contrasts if name != "dwi"]


def _length_cm(grids: list[dict[str, Any]]) -> float:
    ends = [
        grid["centre_mm"][2] + side * grid["size"][2] * grid["spacing_mm"][2] for grid in grids for side in (-0.5, 0.5)
    ]
    return float(max(ends) - min(ends)) / 10
