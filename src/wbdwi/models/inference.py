"""Running the network on maps of any size, voxel size and axis order."""

from pathlib import Path

import torch
from torch.nn.functional import pad

from wbdwi.core.failures import is_out_of_memory
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid
from wbdwi.models.anatomy_network import network_for
from wbdwi.models.card import Architecture, read_card
from wbdwi.models.channels import dwi_channels, fat_channel
from wbdwi.models.devices import has_fast_bf16, memory_format, on_best_device
from wbdwi.models.inputs import soft_tissue_s0
from wbdwi.models.network import Network
from wbdwi.models.prediction import Prediction, resized
from wbdwi.models.weights import load_weights

WHOLE_VOLUME_VOXELS = 16_000_000  # a body from vertex to knees has 8 million
_CONTEXT_SLICES = 32
_CACHED_SLICES = 8


class Segmenter:
    """A model folder, loaded."""

    def __init__(self, folder: Path, kind: str = "skeleton") -> None:
        self.card = read_card(folder, kind)
        self.architecture = self.card.architecture
        with torch.device("meta"):  # spares the time of drawing initial weights
            self.network = network_for(self.architecture).eval()
        load_weights(self.network, folder)

    def predict(
        self, adc_um2_s: Volume, s0: Volume, fat_fraction: Volume | None = None, max_voxels: int = WHOLE_VOLUME_VOXELS
    ) -> Prediction:
        """A model that has not learned from Dixon images ignores `fat_fraction`."""
        grid = common_grid(adc_um2_s, s0)
        return self.run(prepared_inputs(adc_um2_s, s0, fat_fraction, self.architecture), grid, max_voxels)

    def run(self, inputs: torch.Tensor, grid: Grid, max_voxels: int = WHOLE_VOLUME_VOXELS) -> Prediction:
        """`inputs` fill the exam's `grid` with the network's own voxels."""
        logits = on_best_device(lambda device: self._run_within_memory(inputs, device, max_voxels), RuntimeError)
        return Prediction(logits, self.architecture.outputs, grid)

    def _run_within_memory(self, inputs: torch.Tensor, device: torch.device, max_voxels: int) -> torch.Tensor:
        """In ever thinner slabs, until they fit."""
        multiple, shape = self.architecture.size_multiple, inputs.shape[1:]
        padded = pad(inputs, [amount for length in shape[::-1] for amount in (0, -length % multiple)])
        precision = torch.bfloat16 if has_fast_bf16(device) else torch.float32
        network = self.network.for_inference().to(device, precision, memory_format=memory_format(device))  # type: ignore[call-overload]
        slices, fitting = padded.shape[1], max_voxels // padded[0, 0].numel()
        thickness = slices if slices <= fitting else max((fitting - 2 * _CONTEXT_SLICES) // multiple, 1) * multiple
        while True:
            try:
                return _in_slabs(network, padded, device, thickness)[:, : shape[0], : shape[1], : shape[2]]
            except RuntimeError as error:
                if not is_out_of_memory(error) or thickness == multiple:
                    raise
                thickness = max(thickness // 3 // multiple, 1) * multiple


def _in_slabs(network: Network, inputs: torch.Tensor, device: torch.device, thickness: int) -> torch.Tensor:
    def logits_from(start: int) -> torch.Tensor:
        first = max(start - _CONTEXT_SLICES, 0)
        slab = inputs[None, :, first : start + thickness + _CONTEXT_SLICES].to(
            device, memory_format=memory_format(device)
        )
        return network.infer(slab)[0, :, start - first : start - first + thickness].cpu()

    if thickness >= inputs.shape[1]:
        return logits_from(0)
    whole = torch.empty((network.outputs, *inputs.shape[1:]), dtype=network.precision)
    for start in range(0, inputs.shape[1], thickness):
        whole[:, start : start + thickness] = logits_from(start)
    return whole


def prepared_inputs(
    adc_um2_s: Volume, s0: Volume, fat_fraction: Volume | None, architecture: Architecture
) -> torch.Tensor:
    adc, signal = adc_um2_s.canonical(), s0.canonical().array
    level, shape = soft_tissue_s0(adc.array, signal), adc.grid.with_spacing(architecture.spacing_mm).shape
    fat = fat_fraction.canonical().array if fat_fraction and "fat_fraction" in architecture.inputs else None
    planes = torch.zeros(len(architecture.inputs), len(signal), *shape[1:])
    for start in range(0, len(signal), _CACHED_SLICES):
        part = slice(start, start + _CACHED_SLICES)
        channels = dwi_channels(torch.tensor(adc.array[part]).float(), torch.tensor(signal[part]).float(), level)
        if fat is not None:
            channels = torch.cat([channels, fat_channel(torch.tensor(fat[part]).float())[None]])
        planes[: len(channels), part] = resized(channels, (channels.shape[1], *shape[1:]))
    return resized(planes, shape)
