"""Where a network runs, and at which precision."""

import logging
from collections.abc import Callable

import torch

LOG = logging.getLogger(__name__)


def best_device() -> torch.device:
    """A GPU only if it can compute: torch also lists those that are full, or too old for its build."""
    device = torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        torch.ones(1, device=device).exp().item()
    except RuntimeError as error:
        _log_failure(device, error)
        return torch.device("cpu")
    return device


def on_best_device[Outcome](run: Callable[[torch.device], Outcome], *failures: type[Exception]) -> Outcome:
    """On the CPU after all, if another device raises one of `failures`: out of memory, or an operation it lacks."""
    device = best_device()
    if device.type != "cpu":
        try:
            return run(device)
        except failures as error:
            _log_failure(device, error)
    return run(torch.device("cpu"))


def _log_failure(device: torch.device, error: Exception) -> None:
    LOG.warning("The %s device failed (%s); using the CPU.", device.type, type(error).__name__)


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so it needs the hardware."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def memory_format(device: torch.device, spatial_dims: int = 3) -> torch.memory_format:
    if device.type == "mps":
        return torch.contiguous_format
    return torch.channels_last_3d if spatial_dims == 3 else torch.channels_last
