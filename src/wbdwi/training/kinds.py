"""What `train` needs to know about each kind of model that learns from simulation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from wbdwi.training.loop import ADAM_LEARNER, MUON_LEARNER, Learner
from wbdwi.training.marrow.loss import MARROW_LEARNER
from wbdwi.training.marrow.recipes import MARROW_RECIPES, MARROW_STEPS
from wbdwi.training.marrow.samples import draw_slices, marrow_bodies
from wbdwi.training.recipes import DEFAULT_STEPS, RECIPES, Recipe
from wbdwi.training.samples import Simulator
from wbdwi.training.simulator.body import Body


@dataclass(frozen=True)
class Kind:
    images: str  # that it learns from
    recipes: Mapping[str, Recipe]
    steps: int
    learners: Mapping[str, Learner]  # for each preset
    draw: Callable[[Any, Any, Sequence[int], np.random.Generator], tuple[torch.Tensor, torch.Tensor]]
    """Given what `prepare` made, and the architecture, it is a `DrawBatch`."""
    prepare: Callable[[list[Body]], object]


SKELETON_LEARNERS = {"default": MUON_LEARNER, "gpu": MUON_LEARNER, "paper": ADAM_LEARNER}
KINDS = {
    "skeleton": Kind("DWI", RECIPES, DEFAULT_STEPS, SKELETON_LEARNERS, Simulator.draw_batch, Simulator),
    "marrow": Kind(
        "Dixon images",
        MARROW_RECIPES,
        MARROW_STEPS,
        dict.fromkeys(MARROW_RECIPES, MARROW_LEARNER),
        draw_slices,
        marrow_bodies,
    ),
}
