"""Training batches from a site's own exams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate, pad

from wbdwi.core.bones import NAMED_BONES
from wbdwi.core.volume import Volume
from wbdwi.models.card import BONES_OUTPUT, Architecture
from wbdwi.models.channels import rescaled_s0
from wbdwi.models.inference import Segmenter, prepared_inputs
from wbdwi.models.inputs import INPUTS
from wbdwi.models.prediction import resized
from wbdwi.training.loss import ONLY_WITHIN
from wbdwi.training.patch_faults import cut_short
from wbdwi.training.simulator.fields import log_uniform

_ANCHORS = 5000
_LESION_PATCH_SHARE = 0.3
_WITHOUT_DIXON_SHARE = 0.5  # so that DWI alone still works


@dataclass(frozen=True, eq=False)
class PreparedCase:
    channels: np.ndarray  # inputs and targets on the network's voxels; on disk, as cohorts are large
    usual_indices: np.ndarray  # around which patches are drawn, when not around a lesion
    lesion_indices: np.ndarray

    @classmethod
    def of(
        cls, channels: Sequence[torch.Tensor], is_usual: torch.Tensor, is_lesion: torch.Tensor, path: Path
    ) -> "PreparedCase":
        np.save(path, torch.stack([each.half() for each in channels]).numpy())
        places = (np.argwhere(each.numpy()) for each in (is_usual, is_lesion))
        return cls(np.load(path, mmap_mode="r"), *(found[:: len(found) // _ANCHORS + 1].copy() for found in places))


def prepare_case(
    maps: Mapping[str, Volume], labels: Mapping[str, Volume], architecture: Architecture, teacher: Segmenter, path: Path
) -> PreparedCase:
    """What has no label is taught as `teacher` sees it, so that it is not forgotten."""
    images = maps["adc"], maps["s0"], maps.get("fat_fraction")
    inputs, said = prepared_inputs(*images, architecture), teacher.predict(*images)
    shape = inputs.shape[1:]

    def target(name: str) -> torch.Tensor:
        if name in labels:
            return resized(torch.from_numpy(labels[name].canonical().array.astype(np.float32))[None], shape)[0]
        share = resized(said.coarse(name)[None].float().sigmoid(), shape)[0]
        return share * target(ONLY_WITHIN[name]) if name in ONLY_WITHIN else share

    targets = {name: target(name) for name in architecture.structures}
    is_bone = targets["skeleton"] > 0.5
    numbers = torch.zeros(shape)
    if architecture.structures != architecture.outputs:
        named = said.coarse(BONES_OUTPUT).byte() if architecture.names_bones else said.coarse_regions()
        numbers = interpolate(named[None, None], shape, mode="nearest-exact")[0, 0]
        numbers = numbers * (is_bone & (numbers <= len(NAMED_BONES)))  # an unsure level teaches nothing
    is_lesion = targets["lesions"] > 0.5 if "lesions" in targets else is_bone
    return PreparedCase.of([*inputs, *targets.values(), numbers], is_bone, is_lesion, path)


def draw_case_batch(
    cases: Sequence[PreparedCase], input_count: int, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    chosen = rng.choice(len(cases), shape[0]).tolist()
    inputs, targets = zip(*(_draw_patch(cases[each], input_count, shape[1:], rng) for each in chosen), strict=True)
    return torch.stack(inputs), torch.stack(targets)


def random_patch(
    case: PreparedCase, shape: Sequence[int], lesion_share: float, rng: np.random.Generator
) -> torch.Tensor:
    size = np.array(case.channels.shape[1:])
    anchors = case.lesion_indices if rng.random() < lesion_share else case.usual_indices
    centre = rng.choice(anchors) if len(anchors) else rng.integers(size)
    start = np.clip(centre - rng.uniform(0.2, 0.8, 3) * shape, 0, np.maximum(size - shape, 0)).astype(int)
    patch = torch.from_numpy(case.channels[:, *map(slice, start, start + shape)].astype(np.float32))
    patch = pad(patch, [amount for missing in np.subtract(shape, patch.shape[1:])[::-1] for amount in (0, missing)])
    return patch.flip(-1) if rng.random() < 0.5 else patch


def _draw_patch(
    case: PreparedCase, input_count: int, shape: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    inputs, targets = random_patch(case, shape, _LESION_PATCH_SHARE, rng).tensor_split([input_count])
    inputs[0] *= rng.uniform(0.95, 1.05)
    inputs[1] = rescaled_s0(inputs[1], log_uniform(rng, 0.7, 1.4))
    if rng.random() < _WITHOUT_DIXON_SHARE:
        inputs[len(INPUTS) :] = 0
    return cut_short(inputs, targets, rng)
