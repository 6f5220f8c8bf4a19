"""Where a network runs, and at which precision."""

import logging
from collections.abc import Callable

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def on_best_device[Outcome](run: Callable[[torch.device], Outcome], *failures: type[Exception]) -> Outcome:
    """On the CPU after all, if another device raises one of `failures`: out of memory, or an operation it lacks."""
    device = best_device()
    if device.type != "cpu":
        try:
            return run(device)
        except failures as error:
            logging.getLogger(__name__).warning(
                "The %s device failed (%s); using the CPU.", device.type, type(error).__name__
            )
    return run(torch.device("cpu"))


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so it needs the hardware."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def memory_format(device: torch.device, spatial_dims: int = 3) -> torch.memory_format:
    if device.type == "mps":
        return torch.contiguous_format
    return torch.channels_last_3d if spatial_dims == 3 else torch.channels_last
