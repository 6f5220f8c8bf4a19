"""What marrow training minimises."""

import torch
from torch.nn.functional import avg_pool2d, binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy

from wbdwi.models.marrow_network import MarrowNetwork
from wbdwi.models.uncertainty import PASSES, corrupted, expected_probability, logit_and_variance
from wbdwi.training.loop import Learner
from wbdwi.training.loss import soft_dice
from wbdwi.training.marrow.recipes import CONTEXT
from wbdwi.training.muon import Muon
from wbdwi.training.recipes import Recipe

_CONTEXT_WEIGHT, _REGION_WEIGHT = 0.4, 0.02
_DICE_SMOOTHING_PIXELS = 50.0


def paper_loss(logit: torch.Tensor, variance: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The mean cross-entropy of noisy logits. Noise can only raise it, so it drives the variance to 0."""
    half = torch.randn(PASSES // 2)
    noisy = corrupted(logit, variance, torch.cat([half, -half]))
    return binary_cross_entropy_with_logits(noisy, truth.expand_as(noisy))


def sound_loss(probability: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The cross-entropy of the probability averaged over the noise: variance pays where a label may be wrong."""
    return binary_cross_entropy(probability * (1 - 2e-6) + 1e-6, truth)


def marrow_loss(outputs: tuple[torch.Tensor, torch.Tensor], targets: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """`targets` are the shares of marrow; then, if known, those of each of `CONTEXT`, and the region numbers."""
    fine, coarse = outputs
    logit, variance = logit_and_variance(fine)
    truth = targets[:, 0].contiguous()
    if recipe.architecture.uncertainty == "paper" and variance is not None:
        loss = paper_loss(logit, variance, truth)
    else:
        probability = expected_probability(logit, variance)
        dice = soft_dice(probability, truth, _DICE_SMOOTHING_PIXELS)
        loss = sound_loss(probability, truth) + recipe.dice_weight * (1 - dice)
    if targets.shape[1] == 1:
        return loss
    context, regions = coarse.movedim(1, -1).float().tensor_split([len(CONTEXT)], dim=-1)
    shares = avg_pool2d(targets, 2).movedim(1, -1)[..., 1:-1]
    loss = loss + _CONTEXT_WEIGHT * binary_cross_entropy_with_logits(context.contiguous(), shares.contiguous())
    numbers = targets[:, -1, ::2, ::2].long()
    if (known := numbers > 0).any():
        loss = loss + _REGION_WEIGHT * cross_entropy(regions[known], numbers[known] - 1)
    return loss


MARROW_LEARNER = Learner(MarrowNetwork, marrow_loss, Muon)
