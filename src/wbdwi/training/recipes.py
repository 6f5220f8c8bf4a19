"""Named ways to train the skeleton network."""

from dataclasses import dataclass, replace

from wbdwi.models.card import BONES_OUTPUT, Architecture
from wbdwi.models.inputs import INPUTS_WITH_DIXON


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    batch_shapes: tuple[tuple[int, ...], ...]  # patches, (slices,) rows, columns; one is drawn for each batch
    learning_rate: float
    decay_share: float  # the last share of the steps, over which the rate falls to 0
    dice_weight: float
    batch_statistics_steps: int | None  # after these, batch norm uses its running statistics, as it will in use
    reuses: int = 1  # how often each batch comes again
    favours_small_lesions: bool = False


DEFAULT_STEPS = 40_000
FINE_TUNING_STEPS = 1000
_STRUCTURES = ("skeleton", "muscle", "canal", "organs", "lesions", "nodes", "viscera", "diffuse", "micronodular")
_DEFAULT = Recipe(
    Architecture((*_STRUCTURES, BONES_OUTPUT), head_channels=16, inputs=INPUTS_WITH_DIXON),
    # Thin slabs and large blocks as well, because a network learns where its patches end.
    ((4, 16, 96, 96), (4, 16, 112, 80), (2, 32, 96, 96), (2, 48, 80, 80), (1, 32, 112, 160), (1, 64, 96, 128)),
    learning_rate=1e-3,
    decay_share=0.6,
    dice_weight=0.5,
    batch_statistics_steps=5000,
    favours_small_lesions=True,
)
RECIPES = {
    "default": _DEFAULT,
    # Vertebrae can be counted only in patches as long as these.
    "gpu": replace(
        _DEFAULT, batch_shapes=((6, 16, 112, 112), *((4, 48, 112, 144), (3, 96, 112, 144)) * 2, (2, 176, 112, 160))
    ),
    "paper": Recipe(
        Architecture(outputs=("skeleton",), dropout=0.3),
        ((4, 64, 128, 128),),
        learning_rate=1e-3,
        decay_share=0.0,
        dice_weight=0.0,
        batch_statistics_steps=None,
    ),
}


def fine_tuning(architecture: Architecture, first: Recipe) -> Recipe:
    """Gentle, since a few cases must not undo what the model knows."""
    return replace(first, architecture=architecture, learning_rate=2e-4, decay_share=0.7, batch_statistics_steps=0)
