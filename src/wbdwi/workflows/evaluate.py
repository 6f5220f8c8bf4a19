"""`evaluate`: score a model and the lesion rule, on simulated exams and on probe points in real ones."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.lesions import LesionRule
from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam
from wbdwi.core.progress import Progress, silent
from wbdwi.formats.exam_reader import read_exam
from wbdwi.models.card import BUNDLED_SKELETON_MODEL, read_card
from wbdwi.training.scoring import dice, read_probes
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.exam import simulate_exam
from wbdwi.training.simulator.label_maps import choose_label_maps, read_body
from wbdwi.training.simulator.protocol import Marrow, Protocol
from wbdwi.workflows.analyze import Findings, find_disease
from wbdwi.workflows.maps import MapSettings, compute_maps

_LESIONS = 15
_MARROW: tuple[Marrow, ...] = ("fatty", "bright")


def evaluate(
    *,
    model: str | PathLike[str] | None = None,
    anatomy: str | PathLike[str] | None = None,
    bodies: Sequence[str] = (),
    exams_per_body: int = 8,
    probes: Sequence[tuple[str | PathLike[str], str | PathLike[str]]] = (),
    seed: int = 1000,
    progress: Progress = silent,
) -> dict[str, Any]:
    """`bodies` are named under `anatomy`; `probes` pairs an exam with its table of points."""
    folder = BUNDLED_SKELETON_MODEL if model is None else Path(model)
    if not (anatomy and bodies and exams_per_body > 0) and (anatomy or bodies or not probes):
        raise InputError("There is nothing to score.", "Give an anatomy folder and bodies in it, or probe points.")
    paths = choose_label_maps(Path(anatomy), bodies) if anatomy else {}
    if seen := set(paths) & set(read_card(folder).bodies):
        raise InputError(f"The model was trained on {', '.join(sorted(seen))}.", "Score it on bodies it has not seen.")

    scores: dict[str, Any] = {}
    exams: list[dict[str, Any]] = []
    for name, path in paths.items():
        body = read_body(path)
        for number in range(exams_per_body):
            progress(len(exams) / (len(paths) * exams_per_body), "Scoring simulated exams")
            marrow, exam_seed = _MARROW[number % 2], seed + len(exams)
            exams.append({"body": name, "marrow": marrow, **_score_simulated(body, folder, marrow, exam_seed)})
    if exams:
        scores["simulated"] = {"distinct_bodies": len(paths), **_summarise(exams), "each_exam": exams}
    if probes:
        total: Counter[str] = Counter()
        for exam, table in probes:
            total.update(read_probes(Path(table)).score(_find(read_exam(Path(exam)), folder).masks["skeleton"]))
        scores["real"] = {"exams": len(probes), **total}
    progress(1, "Done")
    return scores


def _find(exam: Exam, model: Path) -> Findings:
    maps = compute_maps(exam, MapSettings()).volumes
    return find_disease(maps["adc"], maps["s0"], model, LesionRule())


def _score_simulated(body: Body, model: Path, marrow: Marrow, seed: int) -> dict[str, float]:
    simulation = simulate_exam(body, Protocol(), seed=seed, lesion_count=_LESIONS, marrow=marrow)
    found, truth = _find(simulation.exam, model).masks, simulation.truth
    healthy = _find(simulate_exam(body, Protocol(), seed=seed, lesion_count=0, marrow=marrow).exam, model).masks
    scores = {
        "skeleton_dice": dice(found["skeleton"], truth["skeleton"]),
        "lesion_dice": dice(found["lesions"], truth["lesions"]),
        "tdv_error_percent": 100 * (volume_ml(found["lesions"]) / volume_ml(truth["lesions"]) - 1),
        "healthy_tdv_ml": volume_ml(healthy["lesions"]),
    }
    return {"seed": seed, **{name: round(value, 3) for name, value in scores.items()}}


def _summarise(exams: Sequence[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {"exams": len(exams)}
    for name in ("skeleton_dice", "lesion_dice", "tdv_error_percent", "healthy_tdv_ml"):
        values = np.array([exam[name] for exam in exams])
        figures = {"mean": values.mean(), "median": np.median(values), "min": values.min(), "max": values.max()}
        summary[name] = {key: round(float(value), 3) for key, value in figures.items()}
    summary["tdv_absolute_error_percent"] = round(float(np.mean([abs(exam["tdv_error_percent"]) for exam in exams])), 1)
    return summary
