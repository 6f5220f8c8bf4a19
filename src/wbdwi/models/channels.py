"""How ADC, S0 and fat fraction are shown to a network, in training and in use alike."""

import torch


def dwi_channels(adc_um2_s: torch.Tensor, s0: torch.Tensor, reference_s0: float) -> torch.Tensor:
    """ADC and S0, free of the scanner's signal scale, and 0 where undefined."""
    adc = (adc_um2_s / 1000).clamp_(-0.5, 3.5)
    return torch.stack([adc, (s0 / (reference_s0 / 2)).clamp_(max=60).log1p_()]).nan_to_num_(0)


def fat_channel(fat_fraction: torch.Tensor) -> torch.Tensor:
    """From 0.5 in fat to 1.5 in water, so that 0 is free to mean that there is no Dixon image here."""
    return (1.5 - fat_fraction.clamp(0, 1)).nan_to_num_(0)


def b900_channel(inputs: torch.Tensor) -> torch.Tensor:
    """The computed b900 image of a batch, scaled so that muscle reads as it does in the S0 channel."""
    adc, s0 = inputs[:, 0], inputs[:, 1]
    return (s0.expm1() * (1.2 - 0.9 * adc.clamp(min=0)).exp()).log1p()


def rescaled_s0(channel: torch.Tensor, factor: float) -> torch.Tensor:
    """The S0 channel as it would be with that much more signal."""
    return (channel.expm1() * factor).log1p()
