"""Running the marrow network's dropout passes on Dixon images of any size, voxel size and orientation."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import avg_pool2d, interpolate, pad

from wbdwi.core.geometry import Grid
from wbdwi.core.planes import PLANES, plane_of
from wbdwi.core.progress import Progress, silent
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume, bounding_box, common_grid
from wbdwi.models.card import read_card
from wbdwi.models.devices import has_fast_bf16, memory_format, on_best_device
from wbdwi.models.marrow_inputs import THREE_SLICES, as_pair, contrasts_to_use, network_inputs, tissue_level
from wbdwi.models.marrow_network import FINE_OUTPUTS, MarrowNetwork
from wbdwi.models.prediction import resized
from wbdwi.models.uncertainty import PASSES, Passes, entropy_bits, logit_and_variance
from wbdwi.models.weights import load_weights

_PASSES_AT_ONCE = 5  # more would not fit the processor's cache
_AIR_BELOW = 0.08  # of the typical signal in the body
_MARGIN_PIXELS, _SMALLEST_PIXELS = 6, 48
_NEAR_MARROW = 0.02
_REGION_REACH_MM = 28.0
# Slices judged one by one give a ragged mask. The side of a vertebra is the least sure, and discs must not be blurred.
_ACROSS_SLICES_MM = {"axial": 1.5, "coronal": 2.0, "sagittal": 6.0}
_SAGITTAL_ODDS = 3.4  # makes up for squaring and smoothing; set on four real scans, and checked on four others
_PROBABILITY_STEPS, _BIT_STEPS = 256, 1024  # rounded maps compress


@dataclass(frozen=True, eq=False)
class MarrowPrediction:
    """On the images' grid."""

    maps: dict[str, Volume]  # probability, aleatoric, epistemic, uncertainty, regions, and a bit for each pass in votes
    muscle: Volume
    contrasts: tuple[str, ...]


class MarrowSegmenter:
    """A marrow model's folder, loaded."""

    def __init__(self, folder: Path) -> None:
        self.card = read_card(folder, "marrow")
        self.architecture = self.card.architecture
        self.network = MarrowNetwork(self.architecture).eval()
        load_weights(self.network, folder)
        self.passes = PASSES if self.architecture.dropout else 1
        self._coarse = [name for name in self.architecture.outputs if name not in FINE_OUTPUTS]

    def predict(
        self, images: Mapping[str, Volume], progress: Progress = silent, plane: str | None = None
    ) -> MarrowPrediction:
        grid, contrasts = common_grid(*images.values()), contrasts_to_use(images)
        plane = plane or plane_of(grid)
        order, upright = PLANES[plane], grid.canonical()
        native_mm, (_, pixel_mm, _) = upright.spacing_mm[list(order)], self.architecture.spacing_mm
        size_mm = upright.size_mm[list(order)]
        shape = tuple(np.rint(size_mm / (max(native_mm[0], pixel_mm), pixel_mm, pixel_mm)).clip(1).astype(int).tolist())
        stack = torch.cat([resized(_as_tensor(images[name].canonical(), order), shape) for name in contrasts])
        reach = max(round(self.architecture.spacing_mm[0] * shape[0] / size_mm[0]), 1)
        pair = as_pair(stack, contrasts)
        said = on_best_device(lambda device: self._run(pair, reach, device, progress), RuntimeError, TypeError)
        if plane == "sagittal":  # so that only what is sure spreads to the sides
            said["probability"].square_()
        if (sigma := _ACROSS_SLICES_MM[plane] * shape[0] / size_mm[0]) > 0.5:
            said["probability"] = torch.from_numpy(ndimage.gaussian_filter1d(said["probability"].numpy(), sigma, 0))
        if plane == "sagittal":
            said["probability"] *= _SAGITTAL_ODDS / (1 + (_SAGITTAL_ODDS - 1) * said["probability"])
            said["probability"] *= 1 - said["canal"].square()  # which the pedicles would otherwise spread into
        maps = _on_images(said, self.architecture.uncertainty, order, grid)
        return MarrowPrediction(maps, maps.pop("muscle"), contrasts)

    def muscle_in_sum(self, images: Mapping[str, Volume], plane: str) -> Volume:
        """Found in water and fat together, which a swap of the two does not change."""
        quick = copy(self)
        quick.passes = min(self.passes, _PASSES_AT_ONCE)
        summed = images["water"].with_array(images["water"].array + images["fat"].array)
        return quick.predict({"in": summed}, plane=plane).muscle

    @torch.no_grad()
    def _run(
        self, stack: torch.Tensor, reach: int, device: torch.device, progress: Progress
    ) -> dict[str, torch.Tensor]:
        count, shape = stack.shape[1], stack.shape[1:]
        self.network.to(device).to(memory_format=memory_format(device, 2))
        # The same draws for every slice and every run: a pass is one network's view of the whole body.
        dropout = self.network.draw_dropout(self.passes, torch.Generator().manual_seed(0))
        said = {name: torch.zeros(shape) for name in ("probability", "aleatoric", "epistemic", "canal")}
        said |= {"votes": torch.zeros(shape, dtype=torch.int32), "muscle": torch.zeros(shape, dtype=torch.uint8)}
        region_votes = torch.zeros(len(REGIONS), count, -(-shape[1] // 4), -(-shape[2] // 4))
        offsets = torch.tensor((-reach, 0, reach) if self.architecture.inputs == THREE_SLICES else (0,))
        for index, box in enumerate(_boxes_of_tissue(stack)):
            progress(index / count, "Finding marrow")
            if box is None:
                continue
            neighbours = (index + offsets).clamp(0, count - 1)
            found = self._on_slice(stack[:, neighbours, box[0], box[1]], dropout, device)
            regions = avg_pool2d(found.pop("regions") * found["probability"], 4, ceil_mode=True)
            rows, columns = (slice(side.start // 4, -(-side.stop // 4)) for side in box)
            region_votes[:, index, rows, columns] = regions
            for name, values in found.items():
                said[name][index][box] = values
        said["regions"] = self._regions(region_votes, reach, shape) * (said["probability"] > _NEAR_MARROW)
        return said

    def _on_slice(
        self, slices: torch.Tensor, dropout: list[torch.Tensor], device: torch.device
    ) -> dict[str, torch.Tensor]:
        rows, columns = slices.shape[2:]
        multiple = self.architecture.size_multiple
        extra = [max(-length % multiple, _SMALLEST_PIXELS - length) for length in (columns, rows)]
        left, top = (amount // 2 for amount in extra)
        padded = pad(slices, (left, extra[0] - left, top, extra[1] - top))
        inputs = network_inputs(padded[None]).to(device, memory_format=memory_format(device, 2))
        inside = (..., slice(top, top + rows), slice(left, left + columns))
        passes, votes = Passes(self.architecture.uncertainty), torch.zeros(rows, columns, dtype=torch.int32)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            shared = self.network.shared(inputs)
            for start in range(0, self.passes, _PASSES_AT_ONCE):
                fine, features = self.network.sampled(shared, [each[start:][:_PASSES_AT_ONCE] for each in dropout])
                for number, probability in enumerate(passes.add(*logit_and_variance(fine[inside].cpu())), start):
                    votes |= (probability >= 0.5).int() << number
            coarse = self.network.coarse(features.mean(dim=0, keepdim=True)).float().cpu()
        context = dict(zip(self._coarse, interpolate(coarse, scale_factor=2, mode="bilinear")[0][inside], strict=True))
        found = dict(zip(("probability", "aleatoric", "epistemic"), passes.maps(), strict=True))
        regions = torch.stack([context[name] for name in REGIONS]).softmax(dim=0)
        found["canal"] = context["canal"].sigmoid()
        return found | {"votes": votes, "muscle": context["muscle"] > 0, "regions": regions}

    def _regions(self, votes: torch.Tensor, reach: int, shape: torch.Size) -> torch.Tensor:
        """One slice seldom tells which bone it cuts, so its neighbours vote too."""
        slices = round(_REGION_REACH_MM / self.architecture.spacing_mm[0] * reach) | 1
        numbers = ndimage.uniform_filter(votes.numpy(), (1, slices, 3, 3)).argmax(axis=0).astype(np.uint8) + 1
        return torch.from_numpy(numbers.repeat(4, axis=1).repeat(4, axis=2)[:, : shape[1], : shape[2]])


def _as_tensor(image: Volume, order: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(image.array).float().nan_to_num(0, 0, 0).permute(order)[None]


def _boxes_of_tissue(stack: torch.Tensor) -> list[tuple[slice, ...] | None]:
    """For each slice; None where it is all air."""
    blocks = avg_pool2d(stack.clamp(min=0).sum(dim=0), 4, ceil_mode=True)
    blocks /= blocks.max().clamp(min=1e-30)
    is_tissue = blocks > _AIR_BELOW * tissue_level(blocks.sqrt().view(1, 1, 1, -1)).item() ** 2
    return [
        tuple(
            slice(4 * side.start, min(4 * side.stop, length))
            for side, length in zip(bounding_box(plane, _MARGIN_PIXELS // 4 + 1), stack.shape[2:], strict=True)
        )
        if plane.any()
        else None
        for plane in is_tissue.numpy()
    ]


def _on_images(said: dict[str, torch.Tensor], method: str, order: tuple[int, ...], grid: Grid) -> dict[str, Volume]:
    upright = grid.canonical()
    shape = tuple(upright.shape[axis] for axis in order)
    maps = {name: _nearest(said[name], shape) for name in ("votes", "regions", "muscle")}
    probability, epistemic = (resized(said[name][None], shape)[0] for name in ("probability", "epistemic"))
    levels = probability.mul_(_PROBABILITY_STEPS).round_().clamp_(0, _PROBABILITY_STEPS)
    if method == "paper":
        aleatoric = resized(said["aleatoric"][None], shape)[0]
        total = aleatoric + epistemic
    else:  # the entropy of the finer probability follows an outline more closely than interpolated entropy
        entropies = entropy_bits(torch.linspace(0, 1, _PROBABILITY_STEPS + 1)).mul(_BIT_STEPS).round() / _BIT_STEPS
        total = entropies.index_select(0, levels.int().ravel()).view(shape)
        epistemic = epistemic.mul_(_BIT_STEPS).round_().div_(_BIT_STEPS).clamp_(max=total)
        aleatoric = total - epistemic
    maps |= {"probability": levels.div_(_PROBABILITY_STEPS), "uncertainty": total}
    maps |= {"aleatoric": aleatoric, "epistemic": epistemic}
    back = np.argsort(order).tolist()
    return {
        name: Volume(values.permute(back).contiguous().numpy(), upright).resampled(grid, nearest=True)
        for name, values in maps.items()
    }


def _nearest(values: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    for axis in (2, 1, 0):
        values = values.index_select(
            axis, ((torch.arange(shape[axis]) + 0.5) * values.shape[axis] / shape[axis]).long()
        )
    return values
