"""`train`: a model from label maps, through the simulator; or from a site's own cases."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path

from wbdwi.core.atomic import staging_in
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.models.card import BUNDLED_MODELS, CARD_FILE, ModelCard, weights_digest, write_card
from wbdwi.models.inference import Segmenter
from wbdwi.models.weights import save_model
from wbdwi.training.kinds import KINDS
from wbdwi.training.loop import train_network
from wbdwi.training.recipes import Recipe
from wbdwi.training.simulator.label_maps import choose_label_maps, find_label_maps, read_body
from wbdwi.workflows.labelled_cases import LabelledCase, find_labelled_cases, unseen_patients
from wbdwi.workflows.site_training import LEARNING_FROM_CASES, Course, score_cases, summarise_cases

_LEFT_OUT_SHARE = 0.2


def train(
    anatomy: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    kind: str = "skeleton",
    cases: Sequence[str | PathLike[str]] = (),
    model: str | PathLike[str] | None = None,
    hold_out: Sequence[str] = (),
    preset: str | None = None,
    inputs: Sequence[str] = (),
    steps: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> ModelCard:
    """Write a model to `out`. Run again with the same data, preset and seed, it goes on from its checkpoint.

    `cases` fine-tune `model`, or with a `preset` train a new network. The card's scores compare it with `model`.
    """
    if kind not in (LEARNING_FROM_CASES if cases else KINDS) and (cases or anatomy):
        raise InputError(
            f"A {kind} model cannot be trained this way.",
            f"On anatomy, train {' or '.join(KINDS)}; on cases, {' or '.join(LEARNING_FROM_CASES)}.",
        )
    is_known = preset is None or bool(cases) or preset in KINDS.get(kind, KINDS["skeleton"]).recipes
    if not is_known or (steps is not None and steps < 1) or seed < 0:
        raise InputError("The training settings are not valid.", "Give a preset that `--help` names, and steps > 0.")
    if out and anatomy and not (cases or model or inputs):
        with staging_in(Path(out)) as staging:
            return _on_anatomy(kind, Path(anatomy), staging, hold_out, preset or "default", steps, seed, progress)
    if out and cases and not (anatomy or hold_out):
        old = Path(model or BUNDLED_MODELS / kind)
        course = Course(Segmenter(old, kind), preset, inputs)
        with staging_in(Path(out)) as staging:
            return _on_cases(find_labelled_cases(cases, kind), staging, old, course, steps, seed, progress)
    raise InputError(
        "It is not clear what to train on.",
        "Give an output folder, and either anatomy (with bodies to hold out) or cases (with a model to start from).",
    )


def _on_anatomy(
    kind: str,
    anatomy: Path,
    staging: Path,
    hold_out: Sequence[str],
    preset: str,
    steps: int | None,
    seed: int,
    progress: Progress,
) -> ModelCard:
    held_out = choose_label_maps(anatomy, hold_out)
    paths = {name: path for name, path in find_label_maps(anatomy).items() if name not in held_out}
    if not paths:
        raise InputError("Every body is held out.", "Leave at least one to train on.")
    how, recipe = KINDS[kind], KINDS[kind].recipes[preset]
    checkpoint = _checkpoint(
        staging.parent, sorted(paths), recipe.architecture, seed, *(kind, preset) * (kind != "skeleton")
    )
    bodies = []
    for number, path in enumerate(paths.values()):
        progress(0.02 * number / len(paths), "Preparing bodies")
        bodies.append(read_body(path))
    draw = partial(how.draw, how.prepare(bodies), recipe.architecture)
    network, done = train_network(
        draw, recipe, steps or how.steps, seed, checkpoint, within(progress, 0.02, 1), learner=how.learners[preset]
    )
    card = ModelCard(
        name=staging.parent.resolve().name,
        architecture=recipe.architecture,
        trained_on=(
            f"Trained only on {how.images} simulated from the anatomy of {len(bodies)} people, "
            f"and on no real {how.images}."
        ),
        bodies=tuple(paths),
        recipe=_describe(recipe, preset, done, seed),
    )
    save_model(network, card, staging)
    return card


def _on_cases(
    cases: Sequence[LabelledCase],
    staging: Path,
    old_folder: Path,
    course: Course,
    steps: int | None,
    seed: int,
    progress: Progress,
) -> ModelCard:
    old, preset, recipe = course.old, course.preset, course.recipe
    patients = len({case.patient for case in cases})
    kept_apart = unseen_patients(cases, old.card.exams, seed)[: max(round(_LEFT_OUT_SHARE * patients), 1)]
    if patients < 2 or not kept_apart:
        raise InputError(
            "No patient can be left out to test the new model on.",
            "Give corrected cases of two or more patients, one of them new to the model that you start from.",
        )
    learned, left_out = ([case for case in cases if (case.patient in kept_apart) == side] for side in (False, True))
    exams = [case.fingerprint for case in learned]
    labels = [case.case.edits.stamps() for case in learned]  # a checkpoint knows nothing of later corrections
    checkpoint = _checkpoint(staging.parent, exams, labels, weights_digest(old_folder), preset, seed, *course.inputs)
    network, done = course.learn(learned, steps or course.usual_steps, seed, checkpoint, within(progress, 0, 0.95))

    simulated = sum(case.is_simulated for case in learned)
    source = f"{len(exams) - simulated} real and {simulated} simulated exams of {patients - len(kept_apart)} patients"
    card = ModelCard(
        name=staging.parent.resolve().name,
        architecture=recipe.architecture,
        trained_on=f"Trained on {source}." if preset else f"Fine-tuned from {old.card.name} on {source}.",
        bodies=() if preset else old.card.bodies,
        recipe=_describe(recipe, preset or "fine-tuning", done, seed),
        licence=ModelCard.licence if preset else old.card.licence,
        exams=tuple(sorted({*exams, *(() if preset else old.card.exams)})),
    )
    save_model(network, card, staging)
    new = Segmenter(staging, recipe.architecture.kind)
    scores = summarise_cases(left_out, score_cases(left_out, [new, old], within(progress, 0.95, 1)))
    card = replace(card, scores={"cases": scores})
    write_card(card, staging)
    progress(1, "Done")
    return card


def _checkpoint(folder: Path, *run: object) -> Path:
    """In the model's folder itself, where it outlives a killed job."""
    path = folder / f"checkpoint-{hashlib.sha256(repr(run).encode()).hexdigest()[:8]}.pt"
    if (folder / CARD_FILE).exists() and not path.exists():
        raise InputError("The output folder holds another model.", "Choose a new folder.")
    return path


def _describe(recipe: Recipe, preset: str, steps: int, seed: int) -> dict[str, object]:
    settings = {key: value for key, value in asdict(recipe).items() if key != "architecture"}
    return {"preset": preset, "steps": steps, "seed": seed, **settings}
