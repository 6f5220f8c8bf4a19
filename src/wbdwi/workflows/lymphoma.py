"""Lymphoma, in nodes, spleen and bone: by a network, or else as t-map clusters for the reader to accept."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wbdwi.analysis.morphology import without_small_parts
from wbdwi.analysis.skeleton import rounded, skeleton_at
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.models.card import BUNDLED_LYMPHOMA_MODEL, read_card
from wbdwi.models.lymphoma_inputs import NEEDED_MAPS, check_inputs, lymphoma_inputs, needs_t_map
from wbdwi.workflows.findings import Findings
from wbdwi.workflows.scans import Scan

if TYPE_CHECKING:
    import torch

    from wbdwi.models.card import Architecture
    from wbdwi.models.inference import Segmenter

LYMPHOMA = "lymphoma"
_THRESHOLD = 0.5
_LEAST_DIXON_COVERAGE = 0.8


def choose_model(exam: Exam, named: Path | None, *, has_atlas: bool) -> Path | None:
    """None where the clusters are to be offered instead."""
    if not {"water", "fat"} <= set(exam.contrasts):
        raise InputError(
            "Lymphoma needs Dixon water and fat images, which the exam lacks.", "Export them with the DWI."
        )
    folder = named or (BUNDLED_LYMPHOMA_MODEL if exam.simulated else None)
    if folder is None and not has_atlas:
        raise InputError(
            "The bundled lymphoma model has never been checked on a real scan, so it is not used on one.",
            "Name your site's model with --model, or give a normal atlas with --atlas and accept its clusters.",
        )
    if folder:
        inputs = read_card(folder, LYMPHOMA).architecture.inputs
        check_inputs(inputs)
        if needs_t_map(inputs) and not has_atlas:
            raise InputError("This lymphoma model needs a t-map.", "Give a normal atlas with --atlas.")
    return folder


def with_lymphoma(
    findings: Findings, scan: Scan, model: Segmenter | None, min_volume_ml: float, correction: Correction | None
) -> Findings:
    """In place of the bone lesions."""
    maps = {name: each for name, each in findings.maps.items() if name != "lesion_probability"}
    lesions = Voxels.none(scan.maps["adc"].grid)
    if model and not findings.doubt:
        maps["lesion_probability"], lesions = find_lymphoma(scan, model, min_volume_ml)
    corrected = dict(findings.corrected)
    if correction is not None:
        corrected["lesions"] = correction.applied_to(lesions).mask()
    return replace(findings, maps=maps, masks=findings.masks | {"lesions": lesions.mask()}, corrected=corrected)


def find_lymphoma(scan: Scan, model: Segmenter, min_volume_ml: float) -> tuple[Volume, Voxels]:
    said = model.run(prepared_for(scan, model.architecture), scan.maps["adc"].grid)
    probability = rounded(said.probability("lesions"))
    return probability, without_small_parts(skeleton_at(probability, _THRESHOLD), min_volume_ml)


def prepared_for(scan: Scan, architecture: Architecture) -> torch.Tensor:
    import torch

    from wbdwi.models.prediction import resized

    maps: Mapping[str, Volume] = scan.maps | {"high_b": scan.maps.get("high_b_matched", scan.image("high_b"))}
    if "water_fraction" in architecture.inputs and not _has_dixon_throughout(maps):
        raise InputError(
            "Lymphoma needs Dixon water and fat wherever there is DWI, and here they are unusable or cover less.",
            "Export the water and fat images of every station; `wbdwi maps` names what is wrong with them.",
        )
    if any(name not in maps for each in architecture.inputs for name in NEEDED_MAPS[each]):
        raise InputError("The lymphoma model needs a t-map, and there is none.", "Analyse with an --atlas that fits.")
    grid = maps["adc"].grid.with_spacing(architecture.spacing_mm)
    return resized(torch.from_numpy(lymphoma_inputs(maps, architecture.inputs)), grid.shape)


def _has_dixon_throughout(maps: Mapping[str, Volume]) -> bool:
    if "water_fraction" not in maps:
        return False
    with_dixon = np.isfinite(maps["water_fraction"].array).any(axis=(1, 2))
    with_dwi = np.isfinite(maps["adc"].array).any(axis=(1, 2))
    return bool(with_dixon[with_dwi].mean() >= _LEAST_DIXON_COVERAGE)
