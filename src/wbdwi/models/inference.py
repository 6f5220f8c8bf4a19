"""Running the network on maps of any size, voxel size and axis order."""

from pathlib import Path

import torch
from torch.nn.functional import pad

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid
from wbdwi.models.card import Architecture, read_card
from wbdwi.models.devices import has_fast_bf16, memory_format, on_best_device
from wbdwi.models.inputs import network_inputs, soft_tissue_s0
from wbdwi.models.network import Network, load_weights
from wbdwi.models.prediction import Prediction, resized

WHOLE_VOLUME_VOXELS = 16_000_000  # about 1 GB in fp32; a body from vertex to knees has 8 million
_CONTEXT_SLICES = 32


class Segmenter:
    """A model folder, loaded."""

    def __init__(self, folder: Path, kind: str = "skeleton") -> None:
        self.card = read_card(folder, kind)
        self.architecture = self.card.architecture
        with torch.device("meta"):  # spares the time of drawing initial weights
            self.network = Network(self.architecture).eval()
        load_weights(self.network, folder)

    def predict(self, adc_um2_s: Volume, s0: Volume, max_voxels: int = WHOLE_VOLUME_VOXELS) -> Prediction:
        grid = common_grid(adc_um2_s, s0)
        return self.run(prepared_inputs(adc_um2_s, s0, self.architecture), grid, max_voxels)

    def run(self, inputs: torch.Tensor, grid: Grid, max_voxels: int = WHOLE_VOLUME_VOXELS) -> Prediction:
        """`inputs` fill the exam's `grid` with the network's own voxels."""
        logits = on_best_device(lambda device: self._run_in_slabs(inputs, device, max_voxels), RuntimeError)
        return Prediction(logits, self.architecture.outputs, grid)

    @torch.no_grad()
    def _run_in_slabs(self, inputs: torch.Tensor, device: torch.device, max_voxels: int) -> torch.Tensor:
        multiple, shape = self.architecture.size_multiple, inputs.shape[1:]
        padded = pad(inputs, [amount for length in shape[::-1] for amount in (0, -length % multiple)])
        slices, rows, columns = padded.shape[1:]
        thickness = slices
        if slices * rows * columns > max_voxels:
            thickness = max((max_voxels // (rows * columns) - 2 * _CONTEXT_SLICES) // multiple, 1) * multiple
        network = self.network.to(device).to(memory_format=memory_format(device))
        parts = []
        for start in range(0, slices, thickness):
            first = max(start - _CONTEXT_SLICES, 0)
            slab = padded[None, :, first : start + thickness + _CONTEXT_SLICES]
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
                logits = network(slab.to(device, memory_format=memory_format(device)))
            parts.append(logits[0, :, start - first : start - first + thickness].cpu())
        whole = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        return whole[:, : shape[0], : shape[1], : shape[2]]


def prepared_inputs(adc_um2_s: Volume, s0: Volume, architecture: Architecture) -> torch.Tensor:
    adc, signal = adc_um2_s.canonical(), s0.canonical().array
    inputs = torch.from_numpy(network_inputs(adc.array, signal, soft_tissue_s0(adc.array, signal)))
    return resized(inputs, adc.grid.with_spacing(architecture.spacing_mm).shape)
