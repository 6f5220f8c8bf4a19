"""What training minimises."""

import torch
from torch.nn.functional import avg_pool3d, binary_cross_entropy_with_logits, cross_entropy, interpolate

from wbdwi.training.recipes import Recipe

_ENTROPY_WEIGHTS = {"skeleton": 1.0, "lesions": 3.0, "nodes": 1.0, "viscera": 1.0, "diffuse": 1.0, "micronodular": 0.5}
_CONTEXT_WEIGHT = 0.25  # of each other structure
_DICE_SHARES = {"skeleton": 1.0, "lesions": 0.8, "nodes": 0.1, "viscera": 0.05, "canal": 0.05}
_DICE_SMOOTHING_VOXELS = 200.0  # many patches have no lesion at all
ONLY_WITHIN = {"diffuse": "lesions", "micronodular": "skeleton"}  # these say of what kind that is
_NAME_WEIGHT = 0.05
_SMALL_LESION_WEIGHT, _SMALL_LESION_SHARE = 2.0, 0.05  # the share of a box of 25 mm around it


def loss_of(
    said: torch.Tensor | tuple[torch.Tensor, torch.Tensor], targets: torch.Tensor, recipe: Recipe
) -> torch.Tensor:
    """`targets` as a `DrawBatch` gives them."""
    names = recipe.architecture.structures
    logits, name_logits = said if isinstance(said, tuple) else said.tensor_split([len(names)], dim=1)
    truths = dict(zip(names, targets.float().unbind(1), strict=False))
    loss = torch.zeros((), device=logits.device)
    for (name, truth), found in zip(truths.items(), logits.float().unbind(1), strict=True):
        favours_small = name == "lesions" and recipe.favours_small_lesions
        if name in ONLY_WITHIN:
            whole = truths[ONLY_WITHIN[name]]
            entropy = binary_cross_entropy_with_logits(found, (truth / whole.clamp(min=0.01)).clamp_(max=1), whole)
        else:
            entropy = binary_cross_entropy_with_logits(found, truth, _lesion_weights(truth) if favours_small else None)
        loss = loss + _ENTROPY_WEIGHTS.get(name, _CONTEXT_WEIGHT) * entropy
        if name in _DICE_SHARES:
            # With one Dice for the batch, a patch of diffuse disease drowns the small lesions of the others.
            dice = soft_dice(found.sigmoid(), truth, _DICE_SMOOTHING_VOXELS, (1, 2, 3) if favours_small else None)
            loss = loss + recipe.dice_weight * _DICE_SHARES[name] * (1 - dice.mean())
    if name_logits.shape[1]:
        is_bone = truths["skeleton"].maximum(truths.get("lesions", truths["skeleton"])) > 0.3
        loss = loss + _NAME_WEIGHT * _naming_loss(name_logits, targets[:, -1] * is_bone)
    return loss


def soft_dice(
    found: torch.Tensor, truth: torch.Tensor, smoothing: float, axes: tuple[int, ...] | None = None
) -> torch.Tensor:
    # With squares below the line, the loss is least where soft targets are matched exactly.
    shared, total = (found * truth).sum(axes), found.square().sum(axes) + truth.square().sum(axes)
    return (2 * shared + smoothing) / (total + smoothing)


def _lesion_weights(truth: torch.Tensor) -> torch.Tensor:
    """A lesion of 5 mm has so few voxels that it would cost nothing to miss."""
    around = avg_pool3d(avg_pool3d(truth[:, None], (1, 2, 2), ceil_mode=True), 5, 1, 2)
    around = interpolate(around, truth.shape[1:])[:, 0]
    return 1 + _SMALL_LESION_WEIGHT * truth * (around / -_SMALL_LESION_SHARE).exp_()


def _naming_loss(logits: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
    """Regions, or the names of bones, compete with each other, and only where the number is not 0."""
    steps = (whole // part for whole, part in zip(numbers.shape[1:], logits.shape[2:], strict=True))
    numbers = numbers[:, *(slice(None, None, step) for step in steps)].long()
    known = numbers.nonzero(as_tuple=True)
    entropy = cross_entropy(logits.movedim(1, -1)[known].float(), numbers[known] - 1, reduction="sum")
    return entropy / max(len(known[0]), 1)
