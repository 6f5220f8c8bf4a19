"""From the logits and variances of several dropout passes to a probability and its uncertainty."""

import torch
from torch.nn.functional import softplus
from torch.special import ndtri

PASSES = 20
_NOISE = ndtri((torch.arange(6) + 0.5) / 6)  # evenly spread draws: fewer are needed, and none is random
_NOISE /= _NOISE.square().mean().sqrt()


def logit_and_variance(fine: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
    logit, *spread = (each.float().contiguous() for each in fine.movedim(1, -1).unbind(-1))
    return logit, softplus(spread[0]) + 1e-6 if spread else None


def corrupted(logit: torch.Tensor, variance: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    """The logit under each of the standard normal draws in `noise`, along a new first axis."""
    return torch.addcmul(logit, variance.sqrt(), noise.to(logit).view(-1, *[1] * logit.ndim))


def expected_probability(logit: torch.Tensor, variance: torch.Tensor | None) -> torch.Tensor:
    return logit.sigmoid() if variance is None else corrupted(logit, variance, _NOISE).sigmoid_().mean(dim=0)


def entropy_bits(probability: torch.Tensor) -> torch.Tensor:
    yes, no = probability, 1 - probability
    return -(yes * (yes + 1e-20).log2() + no * (no.abs() + 1e-20).log2())


class Passes:
    """Running sums over dropout passes.

    By `entropy`, total is the entropy of the mean, aleatoric the mean entropy, and epistemic their difference.
    By `paper`, aleatoric and epistemic are the mean and the variance of the predicted variances.
    """

    def __init__(self, method: str) -> None:
        self._as_paper = method == "paper"
        self._count = 0
        self._sums: list[torch.Tensor] = []

    def add(self, logit: torch.Tensor, variance: torch.Tensor | None) -> torch.Tensor:
        """Several passes, along the first axis. Returns their probabilities."""
        if self._as_paper and variance is not None:
            terms = [logit.sigmoid(), variance.double(), variance.double().square()]
        else:
            terms = [probability := expected_probability(logit, variance), entropy_bits(probability)]
        earlier = self._sums or [torch.zeros(())] * len(terms)
        self._sums = [each + term.sum(dim=0) for each, term in zip(earlier, terms, strict=True)]
        self._count += len(logit)
        return terms[0]

    def maps(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The mean probability, and the aleatoric and the epistemic uncertainty. The total is their sum."""
        probability, aleatoric, *squares = (each / self._count for each in self._sums)
        epistemic = squares[0] - aleatoric.square() if squares else entropy_bits(probability.clamp(0, 1)) - aleatoric
        return probability, aleatoric.float(), epistemic.clamp(min=0).float()
