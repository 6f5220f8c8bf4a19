"""Named ways to train the marrow network."""

from dataclasses import replace

from wbdwi.core.regions import REGIONS
from wbdwi.models.card import Architecture
from wbdwi.models.marrow_inputs import ONE_SLICE, THREE_SLICES
from wbdwi.training.recipes import Recipe

CONTEXT = ("muscle", "fat", "disc", "canal", "organs")
MARROW_STEPS = 40_000

_DEFAULT = Recipe(
    Architecture(
        outputs=("marrow", "variance", *CONTEXT, *REGIONS),
        channels=(16, 32, 64, 96, 128),
        dropout=0.15,
        spacing_mm=(4.5, 2.0, 2.0),  # to the neighbouring slices, and in the plane
        kind="marrow",
        inputs=THREE_SLICES,
        uncertainty="entropy",
    ),
    # Instance norm depends on how much is in view, so every field of view must be seen.
    ((8, 96, 96), (8, 96, 96), (6, 112, 112), (10, 64, 112), (12, 112, 48), (4, 112, 160), (3, 144, 192)),
    learning_rate=3e-3,
    decay_share=0.5,
    dice_weight=0.3,
    batch_statistics_steps=None,
    reuses=2,
)
_PAPER = replace(
    _DEFAULT, architecture=replace(_DEFAULT.architecture, inputs=ONE_SLICE, uncertainty="paper"), dice_weight=0.0
)
MARROW_RECIPES = {"default": _DEFAULT, "paper": _PAPER}

_ARM = replace(_PAPER, batch_shapes=((2, 128, 160),), decay_share=0.7)
EXPERIMENT_RECIPES = {
    "plain": replace(
        _ARM,
        architecture=replace(
            _ARM.architecture, outputs=("marrow", *CONTEXT, *REGIONS), dropout=0.0, uncertainty="none"
        ),
    ),
    "paper": _ARM,
    "sound": replace(_ARM, architecture=replace(_ARM.architecture, uncertainty="entropy")),
}
