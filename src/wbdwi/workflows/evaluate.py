"""`evaluate`: score a model and the lesion step on simulated exams, on probe points and on corrected cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.exam_reader import read_exam
from wbdwi.models.card import BUNDLED_MODELS, read_card, write_card
from wbdwi.models.inference import Segmenter
from wbdwi.models.marrow_inference import MarrowSegmenter
from wbdwi.models.weights import save_model
from wbdwi.training.probes import read_probes
from wbdwi.training.recipes import FINE_TUNING_STEPS
from wbdwi.training.scoring import Scores
from wbdwi.training.simulator.label_maps import choose_label_maps
from wbdwi.workflows.exam_scores import findings_in
from wbdwi.workflows.labelled_cases import LabelledCase, find_labelled_cases, unseen_patients
from wbdwi.workflows.marrow_scores import marrow_on_bodies, marrow_on_scans
from wbdwi.workflows.simulated_scores import score_bodies
from wbdwi.workflows.site_training import Course, score_cases, summarise_cases


def evaluate(
    *,
    kind: str = "skeleton",
    model: str | PathLike[str] | None = None,
    against: str | PathLike[str] | None = None,
    anatomy: str | PathLike[str] | None = None,
    bodies: Sequence[str] = (),
    exams_per_body: int = 8,
    probes: Sequence[tuple[str | PathLike[str], str | PathLike[str]]] = (),
    scans: Sequence[str | PathLike[str]] = (),
    cases: Sequence[str | PathLike[str]] = (),
    folds: int | None = None,
    preset: str | None = None,
    inputs: Sequence[str] = (),
    steps: int = FINE_TUNING_STEPS,
    update_card: bool = False,
    seed: int = 1000,
    progress: Progress = silent,
) -> Scores:
    """`bodies` are named under `anatomy`; `probes` pairs an exam with its table of points.

    With `folds`, `model` is fine-tuned on the other folds of the cases before each is scored, and compared with itself;
    or with a `preset`, a new network is trained on them.
    A marrow model is scored on bodies, and on `scans`: water images with labels beside them.
    """
    if bool(anatomy) != bool(bodies) or not (bodies or probes or cases or scans) or min(exams_per_body, steps) < 1:
        raise InputError(
            "There is nothing to score.", "Give an anatomy folder and bodies in it, probe points or cases."
        )
    unfit = {"skeleton": scans, "marrow": probes or cases or against, "lymphoma": scans or probes or bodies}
    if unfit.get(kind, True) or ((preset or inputs) and not folds):
        raise InputError(
            f"A {kind} model cannot be scored this way.",
            "Give bodies, probes or cases for a skeleton model; bodies or scans for marrow; cases for lymphoma. "
            "A preset and inputs go with folds.",
        )
    if folds is not None and (not cases or against or update_card):
        raise InputError("Folds score models that are not kept.", "Give them with cases, and no other model or card.")
    if against and update_card:
        raise InputError("A card holds its own model's scores only.", "Compare the models in a run of its own.")
    folder = Path(model or BUNDLED_MODELS / kind)
    cards = [read_card(Path(each), kind) for each in (folder, against) if each]
    paths = choose_label_maps(Path(anatomy), bodies) if anatomy else {}
    if seen := set(paths) & {body for card in cards for body in card.bodies}:
        raise InputError(f"The model was trained on {', '.join(sorted(seen))}.", "Score it on bodies it has not seen.")
    labelled = find_labelled_cases(cases, kind) if cases else []

    scores = {}
    half = 0.5 if paths and (cases or scans) else float(bool(paths))
    models = [Segmenter(Path(each), kind) for each in (folder, against) if each and kind != "marrow"]
    if scans:
        scores["real"] = marrow_on_scans(list(map(Path, scans)), MarrowSegmenter(folder), within(progress, half, 1))
    if probes:
        scores["real"] = _on_probes(probes, models[0])
    if paths and kind == "marrow":
        on_bodies = within(progress, 0, half)
        scores["simulated"] = marrow_on_bodies(paths, MarrowSegmenter(folder), exams_per_body, seed, on_bodies)
    elif paths:
        scores["simulated"] = score_bodies(paths, models, exams_per_body, seed, within(progress, 0, half))
    if folds is not None:
        scores["cases"] = _cross_validate(
            labelled, Course(models[0], preset, inputs), folds, steps, seed, within(progress, half, 1)
        )
    elif cases:
        scores["cases"] = _on_cases(labelled, models, within(progress, half, 1))
    if update_card:
        summaries = {name: {k: v for k, v in each.items() if k != "each_exam"} for name, each in scores.items()}
        write_card(replace(cards[0], scores=cards[0].scores | summaries), folder)
    progress(1, "Done")
    return scores


def _on_probes(probes: Sequence[tuple[str | PathLike[str], str | PathLike[str]]], model: Segmenter) -> Scores:
    total: Counter[str] = Counter()
    for exam, table in probes:
        total.update(read_probes(Path(table)).score(findings_in(read_exam(Path(exam)), model)[1].masks["skeleton"]))
    return {"exams": len(probes), **total}


def _on_cases(cases: Sequence[LabelledCase], models: Sequence[Segmenter], progress: Progress) -> Scores:
    patients = unseen_patients(cases, [exam for each in models for exam in each.card.exams])
    if not patients:
        raise InputError("The model was trained on all of these patients.", "Score it on others.")
    unseen = [case for case in cases if case.patient in patients]
    return {
        "skipped_as_trained_on": len(cases) - len(unseen),
        **summarise_cases(unseen, score_cases(unseen, models, progress)),
    }


def _cross_validate(
    cases: Sequence[LabelledCase], course: Course, folds: int, steps: int, seed: int, progress: Progress
) -> Scores:
    old, shape = course.old, course.recipe.architecture
    patients = unseen_patients(cases, old.card.exams, seed)
    if not 2 <= folds <= len(patients):
        raise InputError(f"{len(patients)} new patients cannot be split into {folds} folds.", "Give 2 or more of each.")
    scored, scores = [], []
    for fold in range(folds):
        left_out = [case for case in cases if case.patient in patients[fold::folds]]
        with TemporaryDirectory(prefix="wbdwi-") as temporary:
            folder, part = Path(temporary), within(progress, fold / folds, (fold + 1) / folds)
            learned = [case for case in cases if case not in left_out]
            network, _ = course.learn(learned, steps, seed, folder / "checkpoint.pt", within(part, 0, 0.9))
            save_model(network, replace(old.card, architecture=shape), folder)
            scores += score_cases(left_out, [Segmenter(folder, shape.kind), old], within(part, 0.9, 1))
        scored += left_out
    return {"folds": folds, **summarise_cases(scored, scores)}
