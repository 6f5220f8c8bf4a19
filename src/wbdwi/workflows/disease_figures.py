"""What the results say of the pattern, and of the findings that are not in TDV."""

from dataclasses import asdict, fields
from typing import Any

from wbdwi.analysis.candidates import REASON_TEXTS, Reason
from wbdwi.analysis.ghosts import ghost_notice
from wbdwi.analysis.inventory import Inventory
from wbdwi.analysis.marks import soft_tissue_kind
from wbdwi.analysis.statistics import LesionRow
from wbdwi.core.exam import Notice

LESION_COLUMNS = [each.name for each in fields(LesionRow)]
CANDIDATE_COLUMNS = [*LESION_COLUMNS, "reason_code", "reason"]


def pattern_figures(inventory: Inventory | None) -> dict[str, Any]:
    """For the section `lesions`. They are None where there is no TDV, or the pattern cannot be told."""
    if inventory is None or inventory.pattern is None:
        return dict.fromkeys(("pattern", "focal_ml", "diffuse_ml"))
    diffuse = inventory.disease.diffuse
    focal_ml = (inventory.lesions - diffuse).volume_ml
    return {"pattern": inventory.pattern, "focal_ml": focal_ml, "diffuse_ml": diffuse.volume_ml}


def with_diffuse_volumes(regions: list[dict[str, Any]], inventory: Inventory) -> list[dict[str, Any]]:
    """Each region's figures, with the part of its TDV that is diffuse."""
    volumes_ml = {name: part.volume_ml for name, part in inventory.diffuse_by_region.items()}
    known = {each["name"] for each in regions if inventory.pattern and each["tdv_ml"] is not None}
    return [
        each | {"diffuse_ml": volumes_ml.get(each["name"], 0.0) if each["name"] in known else None} for each in regions
    ]


def candidate_figures(inventory: Inventory) -> dict[str, Any]:
    """The section `candidates`; and `nodes` and `viscera` if they were looked for."""
    rows = [
        asdict(row) | {"reason_code": each.reason.name.lower(), "reason": REASON_TEXTS[each.reason]}
        for each, row in zip(inventory.candidates, inventory.candidate_rows, strict=True)
    ]
    totals = {
        name: {"count": len(findings), "volume_ml": float(sum(each.volume_ml for each in findings))}
        for name, findings in inventory.soft_tissue.items()
    }
    return {**totals, "candidates": rows}


def with_current_notices(found: list[Notice], inventory: Inventory) -> list[Notice]:
    """The analysis's notices, brought into step with what the reader has done with its candidates."""
    if "candidates" not in inventory.landmarks.maps:
        return found
    current = [each for each in found if each.code != "ghost-excluded"]
    current += [ghost_notice(each.voxels) for each in inventory.candidates if each.reason == Reason.GHOST]
    marks = inventory.landmarks.bone_disease_marks
    if marks and (added := [each for each in inventory.disease.focal if soft_tissue_kind(each, marks)]):
        message = (
            f"TDV includes {sum(each.volume_ml for each in added):.1f} ml that a reader added, and that looks like "
            "disease of nodes or organs rather than of bone."
        )
        current.append(Notice("soft-tissue-in-tdv", message))
    return current
