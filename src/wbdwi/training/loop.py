"""The training loop, resumable from its checkpoint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from wbdwi.core.atomic import replacing
from wbdwi.core.progress import Progress
from wbdwi.models.anatomy_network import network_for
from wbdwi.models.card import Architecture
from wbdwi.models.devices import best_device, has_fast_bf16, memory_format
from wbdwi.training.loss import loss_of
from wbdwi.training.muon import Muon
from wbdwi.training.recipes import Recipe

DrawBatch = Callable[[Sequence[int], np.random.Generator], tuple[torch.Tensor, torch.Tensor]]
"""For one of a recipe's batch shapes: inputs, and soft targets followed by the numbers of the regions or bones."""

_CHECKPOINT_STEPS = 250
_WARM_UP_STEPS = 100
_POOL_BATCHES = 40
_ADAM = partial(torch.optim.Adam, fused=True)


@dataclass(frozen=True)
class Learner:
    """What differs between kinds of model, and between their presets."""

    network: Callable[[Architecture], torch.nn.Module] = network_for
    loss: Callable[[Any, torch.Tensor, Recipe], torch.Tensor] = loss_of  # of the network's output and the targets
    optimiser: Callable[[Iterable[torch.nn.Parameter]], torch.optim.Optimizer] = _ADAM


ADAM_LEARNER, MUON_LEARNER = Learner(), Learner(optimiser=Muon)


def train_network(
    draw: DrawBatch,
    recipe: Recipe,
    steps: int,
    seed: int,
    checkpoint: Path,
    progress: Progress,
    start: torch.nn.Module | None = None,
    learner: Learner = ADAM_LEARNER,
) -> tuple[torch.nn.Module, int]:
    """The network, and how many steps it has had: more than `steps` if its checkpoint was further on."""
    device = best_device()
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True  # there are only a few batch shapes
    layout = memory_format(device, spatial_dims=len(recipe.batch_shapes[0]) - 1)
    network = learner.network(recipe.architecture).to(device).to(memory_format=layout)
    repair_thin_convolutions(network)
    if start is not None:
        network.load_state_dict(start.state_dict())
    optimiser = learner.optimiser(network.parameters())
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]

    batches = _batches(draw, recipe, np.random.default_rng((seed, done)))
    losses: list[float] = []
    for step in range(done, steps):
        _set_mode(network, recipe, step)
        optimiser.param_groups[0]["lr"] = _learning_rate(recipe, step, steps)
        inputs, targets = (each.to(device) for each in next(batches))
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            logits = network(inputs.contiguous(memory_format=layout))
        loss = learner.loss(logits, targets, recipe)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        losses = [*losses[-200:], loss.item()]
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step + 1}
            with replacing(checkpoint, flush=True) as temporary:
                torch.save(state, temporary)
        progress((step + 1) / steps, f"Training, loss {np.mean(losses):.3f}")
    return network, max(steps, done)


def repair_thin_convolutions(network: torch.nn.Module) -> None:
    """On the CPU, torch 2.13's bf16 convolution gives garbage weight gradients for inputs exactly two slices deep.

    A third slice of zeros is what the convolution pads with anyway, so the result is unchanged.
    """

    def convolve(layer: torch.nn.Conv3d, x: torch.Tensor) -> torch.Tensor:
        if x.shape[2] != 2:
            return torch.nn.Conv3d.forward(layer, x)
        return torch.nn.Conv3d.forward(layer, pad(x, (0, 0, 0, 0, 0, 1)))[:, :, :2]

    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv3d) and layer.stride[0] == 1:
            layer.forward = partial(convolve, layer)  # type: ignore[method-assign]


def _set_mode(network: torch.nn.Module, recipe: Recipe, step: int) -> None:
    frozen = recipe.batch_statistics_steps is not None and step >= recipe.batch_statistics_steps
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm3d):
            module.train(not frozen)
            module.momentum = 0.02


def _learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    decay = (steps - step) / max(recipe.decay_share * steps, 1)
    return recipe.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, decay)


def _batches(draw: DrawBatch, recipe: Recipe, rng: np.random.Generator) -> Iterator[Sequence[torch.Tensor]]:
    pool: list[tuple[torch.Tensor, torch.Tensor]] = []
    while True:
        shape = recipe.batch_shapes[rng.integers(len(recipe.batch_shapes))]
        pool = [*pool[-_POOL_BATCHES:], draw(shape, rng)]
        yield pool[-1]
        if len(pool) > _POOL_BATCHES:
            # Simulating a batch costs as much as learning from it, so each comes again later, mirrored.
            for turn in range(recipe.reuses):
                again = pool[turn * _POOL_BATCHES // recipe.reuses]
                yield again if turn == 0 and recipe.reuses > 1 else [each.flip(-1) for each in again]
