"""Learning from a site's cases, and whether that helped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, within
from wbdwi.models.inference import Segmenter
from wbdwi.models.lymphoma_inputs import check_inputs
from wbdwi.training.case_samples import PreparedCase, draw_case_batch, prepare_case
from wbdwi.training.kinds import SKELETON_LEARNERS
from wbdwi.training.loop import ADAM_LEARNER, train_network
from wbdwi.training.lymphoma import LYMPHOMA_LEARNERS, LYMPHOMA_RECIPES, LYMPHOMA_STEPS, draw_lymphoma_batch
from wbdwi.training.recipes import DEFAULT_STEPS, FINE_TUNING_STEPS, RECIPES, Recipe, fine_tuning
from wbdwi.training.scoring import Scores, compare_dice, summarise
from wbdwi.workflows.exam_scores import score_case
from wbdwi.workflows.labelled_cases import LabelledCase
from wbdwi.workflows.lymphoma import LYMPHOMA
from wbdwi.workflows.lymphoma_cases import prepare_lymphoma_case, score_lymphoma

LEARNING_FROM_CASES = ("skeleton", LYMPHOMA)
_SAME_DICE = 0.005


@dataclass(frozen=True)
class Course:
    """A new network by a preset, or without one the fine-tuning of `old`."""

    old: Segmenter
    preset: str | None = None
    inputs: Sequence[str] = ()  # of a new lymphoma network

    def __post_init__(self) -> None:
        if self.preset not in (None, *self._recipes):
            raise InputError(f"There is no preset named {self.preset!r}.", f"Choose {' or '.join(self._recipes)}.")
        if self.inputs:
            if not (self.preset and self._is_lymphoma):
                raise InputError("Only a new lymphoma model's inputs can be chosen.", "Give --kind and --preset too.")
            check_inputs(self.inputs)

    @property
    def recipe(self) -> Recipe:
        """Without the outputs that neither cases nor the old model have labels for."""
        if not self.preset:
            return fine_tuning(self.old.architecture, self._recipes["default"])
        shape = self._recipes[self.preset].architecture
        outputs = tuple(name for name in shape.outputs if name in self.old.architecture.outputs)
        shape = replace(shape, outputs=outputs, inputs=tuple(self.inputs) or shape.inputs)
        return replace(self._recipes[self.preset], architecture=shape)

    @property
    def usual_steps(self) -> int:
        return (LYMPHOMA_STEPS if self._is_lymphoma else DEFAULT_STEPS) if self.preset else FINE_TUNING_STEPS

    def learn(
        self, cases: Sequence[LabelledCase], steps: int, seed: int, checkpoint: Path, progress: Progress
    ) -> tuple[torch.nn.Module, int]:
        """As `train_network`."""
        recipe, start = self.recipe, None if self.preset else self.old.network
        # Windows cannot delete a file while it is mapped, which after an error it may still be.
        with TemporaryDirectory(prefix="wbdwi-", ignore_cleanup_errors=True) as scratch:
            prepared = []
            for number, case in enumerate(cases):
                progress(0.05 * number / len(cases), "Preparing cases")
                prepared.append(self._prepared(case, Path(scratch, f"{number}.npy")))
            draw = partial(draw_case_batch, prepared, len(recipe.architecture.inputs))
            learner = SKELETON_LEARNERS[self.preset] if self.preset else ADAM_LEARNER
            if self._is_lymphoma:
                draw = partial(draw_lymphoma_batch, prepared, recipe.architecture.inputs)
                learner = LYMPHOMA_LEARNERS[self.preset or "default"]
            trained = train_network(draw, recipe, steps, seed, checkpoint, within(progress, 0.05, 1), start, learner)
            prepared.clear()
        return trained

    @property
    def _is_lymphoma(self) -> bool:
        return self.old.architecture.kind == LYMPHOMA

    @property
    def _recipes(self) -> Mapping[str, Recipe]:
        return LYMPHOMA_RECIPES if self._is_lymphoma else RECIPES

    def _prepared(self, case: LabelledCase, path: Path) -> PreparedCase:
        if self._is_lymphoma:
            return prepare_lymphoma_case(case, self.recipe.architecture, path)
        return prepare_case(*case.read(), self.recipe.architecture, self.old, path)


def score_cases(cases: Sequence[LabelledCase], models: Sequence[Segmenter], progress: Progress) -> list[list[Scores]]:
    """For each case, each model's scores."""
    scores, score = [], score_lymphoma if models[0].architecture.kind == LYMPHOMA else score_case
    for number, case in enumerate(cases):
        progress(number / len(cases), "Scoring cases")
        scores.append([{"exam": case.fingerprint[:12], **each} for each in score(case, *models)])
    return scores


def summarise_cases(cases: Sequence[LabelledCase], scores: Sequence[Sequence[Scores]]) -> Scores:
    """Of the first model; and of it against the second, if there is one."""
    ours, *others = zip(*scores, strict=True)
    patients = [case.patient for case in cases]
    summary = {"patients": len(set(patients)), "simulated_exams": sum(case.is_simulated for case in cases)}
    against = {}
    if others:
        comparison = compare_dice(ours, others[0], patients)
        against = {"against": {"verdict": _verdict(comparison), **comparison}}
    return {**summary, **summarise(ours), **against, "each_exam": list(ours)}


def _verdict(comparison: Scores) -> str:
    gains = [each["model"] - each["other"] for each in comparison.values()]
    is_better, is_worse = max(gains) > _SAME_DICE, min(gains) < -_SAME_DICE
    return {(True, False): "better", (False, True): "worse", (True, True): "mixed"}.get((is_better, is_worse), "same")
