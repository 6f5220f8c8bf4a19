"""Named ways to train the skeleton network."""

from dataclasses import dataclass, replace

from wbdwi.core.regions import REGIONS
from wbdwi.models.card import Architecture


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    batch_shapes: tuple[tuple[int, ...], ...]  # patches, (slices,) rows, columns; one is drawn for each batch
    learning_rate: float
    decay_share: float  # the last share of the steps, over which the rate falls to 0
    dice_weight: float
    batch_statistics_steps: int | None  # after these, batch norm uses its running statistics, as it will in use
    reuses: int = 1  # how often each batch comes again


DEFAULT_STEPS = 40_000
FINE_TUNING_STEPS = 1000
RECIPES = {
    "default": Recipe(
        Architecture(outputs=("skeleton", "muscle", "canal", "organs", "lesions", *REGIONS), head_channels=16),
        # Thin slabs and large blocks as well, because a network learns where its patches end.
        (
            (4, 16, 96, 96),
            (4, 16, 112, 80),
            (2, 32, 96, 96),
            (2, 32, 96, 96),
            (2, 48, 80, 80),
            (1, 32, 112, 160),
            (1, 64, 96, 128),
        ),
        learning_rate=1e-3,
        decay_share=0.45,
        dice_weight=0.5,
        batch_statistics_steps=5000,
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
