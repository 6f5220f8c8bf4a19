"""A model's scores on one exam."""

from collections.abc import Mapping

import numpy as np

from wbdwi.analysis.lesions import LesionRule
from wbdwi.analysis.statistics import median_of, volume_ml
from wbdwi.core.exam import Exam
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.models.inference import Segmenter
from wbdwi.training.scoring import (
    Scores,
    calibration_error,
    dice,
    lesion_scores,
    mask_scores,
    percent_off,
    placing_counts,
)
from wbdwi.training.simulator.exam import Simulation
from wbdwi.workflows.findings import Findings, find_disease
from wbdwi.workflows.labelled_cases import LabelledCase
from wbdwi.workflows.maps import MapSettings, compute_maps


def findings_in(exam: Exam, model: Segmenter) -> tuple[Volume, Findings]:
    """With the ADC map."""
    maps = compute_maps(exam, MapSettings()).volumes
    return maps["adc"], _findings(maps, model)


def score_case(case: LabelledCase, *models: Segmenter) -> list[Scores]:
    maps, labels = case.read()
    truth = {name: label.with_array(label.array >= 0.5) for name, label in labels.items()}
    return [_against_truth(maps["adc"], _findings(maps, model), truth) for model in models]


def score_simulation(simulation: Simulation, model: Segmenter, repeat: Simulation | None = None) -> Scores:
    adc, found = findings_in(simulation.exam, model)
    truth = {name: each.resampled(adc.grid) for name, each in (simulation.truth | simulation.anatomy).items()}
    scores = _against_truth(adc, found, truth)
    for name in ("canal", "organs"):
        if name in found.maps:
            scores[f"{name}_dice"] = dice(found.maps[name], truth[name].with_array(truth[name].array > 0))
    if "regions" in found.maps:
        named = (truth["regions"].array > 0) & found.masks["skeleton"].array
        is_right = found.maps["regions"].array[named] == truth["regions"].array[named]
        scores["region_accuracy"] = float(np.mean(is_right)) if named.any() else None
    if "bones" in found.maps and found.doubt is None:
        inventory = found.inventory(adc)
        scores |= placing_counts(inventory.disease.focal, inventory.rows, truth["lesions"], truth["bones"])
        scores["pattern"] = inventory.pattern
    if repeat:
        first, second = _measures(adc, found), _measures(*findings_in(repeat.exam, model))
        scores |= {f"repeat_{name}_percent": percent_off(second[name], first[name]) for name in first}
    return scores


def _findings(maps: Mapping[str, Volume], model: Segmenter) -> Findings:
    said = model.predict(maps["adc"], maps["s0"], maps.get("fat_fraction"))
    return find_disease(maps["adc"], maps["s0"], said, LesionRule(), fat_fraction=maps.get("fat_fraction"))


def _against_truth(adc: Volume, found: Findings, truth: Mapping[str, Volume]) -> Scores:
    scores: Scores = {"is_refused": found.doubt is not None}
    skeleton = mask_scores(found.masks["skeleton"], truth["skeleton"], adc)
    scores |= {f"skeleton_{key}": each for key, each in skeleton.items()}
    scores["calibration_error"] = calibration_error(found.maps["skeleton_probability"], truth["skeleton"])
    if "lesions" in truth:
        scores |= lesion_scores(found.masks["lesions"], truth["lesions"], adc)
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in scores.items()}


def _measures(adc: Volume, found: Findings) -> dict[str, float | None]:
    lesions, signal = Voxels.of(found.masks["lesions"]), found.maps.get("normalised_b900")
    return {
        "tdv": volume_ml(found.masks["lesions"]),
        "adc": median_of(adc, lesions),
        "signal": median_of(signal, lesions) if signal else None,
    }
