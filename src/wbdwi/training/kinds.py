"""What `train` needs to know about each kind of model that learns from simulation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from wbdwi.training.loop import SKELETON_LEARNER, Learner
from wbdwi.training.marrow.loss import MARROW_LEARNER
from wbdwi.training.marrow.recipes import MARROW_RECIPES, MARROW_STEPS
from wbdwi.training.marrow.samples import draw_slices, marrow_bodies
from wbdwi.training.recipes import DEFAULT_STEPS, RECIPES, Recipe
from wbdwi.training.samples import draw_batch
from wbdwi.training.simulator.body import Body


@dataclass(frozen=True)
class Kind:
    images: str  # that it learns from
    recipes: Mapping[str, Recipe]
    steps: int
    learner: Learner
    draw: Callable[[Any, Any, Sequence[int], np.random.Generator], tuple[torch.Tensor, torch.Tensor]]
    """Given what `prepare` made, and the architecture, it is a `DrawBatch`."""
    prepare: Callable[[list[Body]], Sequence[object]] = list


KINDS = {
    "skeleton": Kind("DWI", RECIPES, DEFAULT_STEPS, SKELETON_LEARNER, draw_batch),
    "marrow": Kind("Dixon images", MARROW_RECIPES, MARROW_STEPS, MARROW_LEARNER, draw_slices, marrow_bodies),
}
