"""What training minimises."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from wbdwi.core.regions import REGIONS
from wbdwi.training.recipes import Recipe

_ENTROPY_WEIGHTS = {"skeleton": 1.0, "lesions": 3.0}
_CONTEXT_WEIGHT = 0.25  # of each other structure
_DICE_SHARES = {"skeleton": 1.0, "lesions": 0.8}
_DICE_SMOOTHING_VOXELS = {"skeleton": 1.0, "lesions": 200.0}  # many patches have no lesion at all
_REGION_WEIGHT = 0.05


def loss_of(logits: torch.Tensor, targets: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """`targets` as a `DrawBatch` gives them."""
    names = [name for name in recipe.architecture.outputs if name not in REGIONS]
    logits, targets = (each.movedim(1, -1).flatten(0, -2) for each in (logits, targets))
    structures, regions = logits.split([len(names), logits.shape[1] - len(names)], dim=1)
    loss = torch.zeros((), device=logits.device)
    for name, found, truth in zip(names, structures.T.contiguous().float(), targets.T.contiguous(), strict=False):
        loss = loss + _ENTROPY_WEIGHTS.get(name, _CONTEXT_WEIGHT) * binary_cross_entropy_with_logits(found, truth)
        if name in _DICE_SHARES:
            dice = soft_dice(found.sigmoid(), truth, _DICE_SMOOTHING_VOXELS[name])
            loss = loss + recipe.dice_weight * _DICE_SHARES[name] * (1 - dice)
    in_marrow = targets[:, -1].nonzero()[:, 0]
    if regions.shape[1] and len(in_marrow):  # the regions compete with each other, and only there
        loss = loss + _REGION_WEIGHT * cross_entropy(regions[in_marrow].float(), targets[in_marrow, -1].long() - 1)
    return loss


def soft_dice(found: torch.Tensor, truth: torch.Tensor, smoothing: float) -> torch.Tensor:
    # With squares below the line, the loss is least where soft targets are matched exactly.
    return (2 * (found * truth).sum() + smoothing) / (found.square().sum() + truth.square().sum() + smoothing)
