"""Recipes and batches for the normal-atlas paper's tumour network, which learns from cases."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from wbdwi.models.card import Architecture
from wbdwi.training.case_samples import PreparedCase, random_patch
from wbdwi.training.loop import Learner
from wbdwi.training.patch_faults import cut_short
from wbdwi.training.recipes import Recipe
from wbdwi.training.simulator.fields import log_uniform

LYMPHOMA_STEPS = 3000
_NETWORK = Architecture(("lesions",), (16, 32, 64, 128), kind="lymphoma", inputs=("vcdwi", "water_fraction"))
LYMPHOMA_RECIPES = {
    "default": Recipe(
        _NETWORK,
        ((3, 24, 64, 64), (2, 32, 64, 80), (1, 40, 88, 112)),
        learning_rate=2e-3,
        decay_share=0.6,
        dice_weight=1.0,
        batch_statistics_steps=200,
        reuses=0,
    ),
    "paper": Recipe(
        replace(_NETWORK, channels=(16, 32, 64, 128, 256), dropout=0.2, inputs=("high_b", "water_fraction")),
        ((1, 160, 192, 192),),
        learning_rate=1e-4,
        decay_share=0.0,
        dice_weight=1.0,
        batch_statistics_steps=None,
        reuses=0,
    ),
}
_LESION_PATCH_SHARE = 0.6


def _dice_loss(logits: torch.Tensor, targets: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    found, truth = logits[:, 0].float().sigmoid(), targets[:, 0]
    return 1 - (2 * (found * truth).sum() + 1e-5) / (found.sum() + truth.sum() + 1e-5)


LYMPHOMA_LEARNERS = {
    "default": Learner(),
    "paper": Learner(loss=_dice_loss, optimiser=partial(torch.optim.Adam, weight_decay=1e-5)),
}


def draw_lymphoma_batch(
    cases: Sequence[PreparedCase], inputs: Sequence[str], shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    patches = []
    for each in rng.choice(len(cases), shape[0]).tolist():
        images, targets = random_patch(cases[each], shape[1:], _LESION_PATCH_SHARE, rng).tensor_split([len(inputs)])
        gain = log_uniform(rng, 0.6, 1.6)  # the brightest voxels, which set the scale, differ between people
        for image, name in zip(images, inputs, strict=True):
            image.mul_(1 if name in ("water_fraction", "t") else gain).clamp_(max=1)
        patches.append(cut_short(images, targets, rng))
    images, targets = map(torch.stack, zip(*patches, strict=True))
    return images, targets
