"""Scoring skeleton models on exams simulated from bodies that they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.progress import Progress
from wbdwi.models.inference import Segmenter
from wbdwi.training.scoring import Scores, compare_dice, summarise
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.exam import simulate_exam
from wbdwi.training.simulator.label_maps import read_body
from wbdwi.training.simulator.protocol import Disease, Marrow, Protocol
from wbdwi.workflows.exam_scores import findings_in, score_simulation

_MARROW: tuple[Marrow, ...] = ("fatty", "bright")
_LESIONS = 15
_OTHER_DISEASE: dict[Disease, int] = {  # how many lesions, or areas
    "diffuse": 2,
    "atypical": _LESIONS,
    "unforeseen": _LESIONS,
    "dense": _LESIONS,
    "small": _LESIONS,
    "extraosseous": 4,
    "micronodular": 2,
}
_OTHERS_PER_PATIENT = 2
_ATYPICAL_DECOYS = 8


def score_bodies(
    paths: Mapping[str, Path], models: Sequence[Segmenter], count: int, seed: int, progress: Progress
) -> Scores:
    """`count` patients from each body. Each is scanned healthy, with focal disease, and with two other kinds."""
    focal: list[list[Scores]] = []
    other: dict[str, list[list[Scores]]] = {}
    kinds = cycle(_OTHER_DISEASE)
    for name, path in paths.items():
        body = read_body(path)
        for number in range(count):
            progress(len(focal) / (len(paths) * count), "Scoring simulated exams")
            marrow, exam_seed = _MARROW[number % 2], seed + len(focal)
            usual = _on_focal_disease(body, models, marrow, exam_seed)
            focal.append([{"body": name, "marrow": marrow, "seed": exam_seed, **each} for each in usual])
            for disease in islice(kinds, _OTHERS_PER_PATIENT):
                other.setdefault(disease, []).append(_on_other_disease(body, models, marrow, exam_seed, disease))
    scores = {"distinct_bodies": len(paths), **_summary(focal)}
    scores["tdv_absolute_error_percent"] = scores["tdv_error_percent"]["mean_absolute"]
    return scores | {kind: _summary(each) for kind, each in other.items()} | {"each_exam": [each[0] for each in focal]}


def _on_focal_disease(body: Body, models: Sequence[Segmenter], marrow: Marrow, seed: int) -> list[Scores]:
    scan = partial(simulate_exam, body, Protocol(), seed=seed, marrow=marrow)
    first, again = scan(lesion_count=_LESIONS), scan(lesion_count=_LESIONS, repeat=True)
    scores = [score_simulation(first, models[0], again), *(score_simulation(first, each) for each in models[1:])]
    _, healthy = findings_in(scan(lesion_count=0).exam, models[0])
    scores[0]["healthy_tdv_ml"] = round(volume_ml(healthy.masks["lesions"]), 3)
    return scores


def _on_other_disease(
    body: Body, models: Sequence[Segmenter], marrow: Marrow, seed: int, disease: Disease
) -> list[Scores]:
    """Where DWI alone is hardest to read, the first model is also scored with Dixon images."""
    has_dixon = disease in ("dense", "atypical") and "fat_fraction" in models[0].architecture.inputs
    simulation = simulate_exam(
        body,
        Protocol(dixon=has_dixon),
        seed=seed,
        marrow=marrow,
        lesion_count=_OTHER_DISEASE[disease],
        disease=disease,
        decoys=_ATYPICAL_DECOYS * (disease == "atypical"),
    )
    scores = [score_simulation(simulation, each) for each in models]
    if has_dixon:
        helped = score_simulation(replace(simulation, exam=simulation.exam_with_dixon), models[0])
        scores[0] |= {f"{name}_with_dixon": helped[name] for name in ("lesion_dice", "skeleton_dice", "false_ml")}
    return scores


def _summary(scores: Sequence[Sequence[Scores]]) -> Scores:
    ours, *others = zip(*scores, strict=True)
    against = {"against": compare_dice(ours, others[0], range(len(ours)))} if others else {}
    return summarise(ours) | against | {"refused": sum(each["is_refused"] for each in ours)}
