"""An optimiser that gets further than Adam in the same time on small convolutional networks."""

from collections.abc import Iterable

import torch

from wbdwi.models.devices import has_fast_bf16

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.03
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # iterated, it brings every singular value near 1
_SMALLEST_KERNEL = 2000


class Muon(torch.optim.Adam):
    """Orthogonalised momentum for convolution kernels, which torch's own Muon refuses; Adam for the rest."""

    def __init__(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        super().__init__(parameters, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            if kernel.ndim < 4 or kernel.numel() < _SMALLEST_KERNEL or kernel.grad is None:
                continue
            state = self.state[kernel] or {"step": torch.zeros(()), "momentum": torch.zeros_like(kernel)}
            self.state[kernel] = state
            ahead = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).movedim(1, -1)
            matrix = _orthogonalised(ahead.flatten(1))
            change = matrix.reshape(ahead.shape).movedim(-1, 1)
            kernel.mul_(1 - rate * _WEIGHT_DECAY).add_(change, alpha=-0.2 * rate * max(matrix.shape) ** 0.5)
            kernel.grad = None
        super().step()


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_fast_bf16(matrix.device) else torch.float32)
    first, second, third = _POLYNOMIAL
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=second, alpha=third), matrix, beta=first)
    return matrix
