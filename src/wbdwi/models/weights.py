"""Reading and writing a model's weights."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from wbdwi.core.errors import InputError
from wbdwi.models.card import WEIGHTS_FILE, ModelCard, write_card


def load_weights(network: torch.nn.Module, folder: Path) -> None:
    try:
        weights = load_file(folder / WEIGHTS_FILE)
        weights = {name: value.float() if value.is_floating_point() else value for name, value in weights.items()}
        network.load_state_dict(weights, assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise InputError("The model's weights are damaged, or not those of its card.", "Copy it again.") from error


def save_model(network: torch.nn.Module, card: ModelCard, folder: Path) -> None:
    """Kernels are stored in half precision, which halves the file and is finer than the bf16 they run in."""
    weights = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    (folder / WEIGHTS_FILE).write_bytes(save(weights))  # `save_file` would make it readable by its owner alone
    write_card(card, folder)
