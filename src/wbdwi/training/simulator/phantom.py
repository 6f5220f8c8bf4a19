"""What a subject is made of at each point of a grid, before any scanner looks at it."""

from dataclasses import dataclass

import numpy as np
import torch

from wbdwi.core.geometry import Grid
from wbdwi.training.simulator.body import VOXEL_MM
from wbdwi.training.simulator.fields import TEXTURE_SIDE, sample_smooth, textures
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import BONE, BY_REGION, STRUCTURES, Tissue

SUBSLICES = 2  # thick slices mix tissues
_LESION_FAT_FRACTION = 0.12
_YIELDING = (Tissue.FAT, Tissue.MUSCLE, Tissue.LUNG)
_OPEN_TO_LYMPHOMA = (*_YIELDING, Tissue.NODE, Tissue.SMALL_VESSEL, Tissue.SPLEEN, Tissue.BOWEL, Tissue.BOWEL_CONTENT)


@dataclass(frozen=True, eq=False)
class Phantom:
    """Each tensor has `SUBSLICES` slices for each of the grid's."""

    grid: Grid
    tissue: torch.Tensor
    lesion: torch.Tensor
    s0: torch.Tensor
    adc_um2_s: torch.Tensor
    fat_fraction: torch.Tensor
    t1_weighted: torch.Tensor
    depth_mm: torch.Tensor

    def share(self, structure: str) -> torch.Tensor:
        """How much of each voxel is `lesions` or one of `STRUCTURES`."""
        return merge_subslices(self._inside(structure).float())

    def mask(self, structure: str) -> np.ndarray:
        """By one sample in each voxel. Counting half-filled voxels, or not, would bias the volume."""
        return self._inside(structure)[::SUBSLICES].numpy()

    def regions(self) -> torch.Tensor:
        """Numbered as in a region map; 0 outside marrow, and where the region is unknown."""
        numbers = torch.tensor([BY_REGION.index(each) + 1 if each in BY_REGION else 0 for each in Tissue])
        return lookup(numbers, self.tissue[::SUBSLICES])

    def _inside(self, structure: str) -> torch.Tensor:
        return self.lesion if structure == "lesions" else _is_any(self.tissue, STRUCTURES[structure])


def merge_subslices(values: torch.Tensor) -> torch.Tensor:
    return values.unflatten(0, (-1, SUBSLICES)).mean(dim=1)


def sample_phantom(subject: Subject, grid: Grid) -> Phantom:
    fine_grid = grid.with_spacing(grid.spacing_mm / (SUBSLICES, 1, 1))
    index = sample_smooth(subject.to_body_index, fine_grid).round_().int()
    mottle, shapes = textures_at(subject, index)
    tissue, depth_mm = tissues_at(subject, index, shapes)

    s0, adc, mottle_sd, fat_fraction, t1_weighted = (
        lookup(column, tissue) for column in torch.from_numpy(subject.signals.T.copy())
    )
    lesion = torch.zeros_like(tissue, dtype=torch.bool)
    if subject.lesions:
        where, which = _lesion_voxels(subject, index, tissue, shapes)
        lesion.view(-1)[where] = True
        s0.view(-1)[where] = torch.tensor([each.s0 for each in subject.lesions])[which]
        adc.view(-1)[where] = torch.tensor([each.adc_um2_s for each in subject.lesions])[which]
        for values, value in (
            (mottle_sd, subject.lesion_mottle),
            (fat_fraction, _LESION_FAT_FRACTION),
            (t1_weighted, 1.0),
        ):
            values.view(-1)[where] = value
    variation = mottle_sd.mul_(mottle)
    s0 *= variation.exp()
    adc *= variation.mul_(0.2).add_(1)
    return Phantom(grid, tissue, lesion, s0, adc, fat_fraction, t1_weighted, depth_mm)


def textures_at(subject: Subject, index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Fine mottle and coarse shapes, at indices of the body."""
    z, y, x = (index[axis].add(int(subject.texture_offset[axis])) & (TEXTURE_SIDE - 1) for axis in range(3))
    place = (z * TEXTURE_SIDE + y) * TEXTURE_SIDE + x
    mottle, shapes = textures()
    return lookup(mottle, place), lookup(shapes, place)


def lookup(table: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, index.ravel()).view(index.shape)


def _is_any(tissue: torch.Tensor, wanted: tuple[Tissue, ...]) -> torch.Tensor:
    return lookup(torch.tensor([each in wanted for each in Tissue]), tissue)


def tissues_at(subject: Subject, index: torch.Tensor, shapes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    body = subject.body
    slices, rows, columns = body.tissues.grid.shape
    z, y, x = (index[axis].clamp(0, length - 1) for axis, length in enumerate((slices, rows, columns)))
    place = (z * rows + y) * columns + x
    tissue = lookup(torch.from_numpy(body.tissues.array).ravel(), place).int()
    depth_mm = subject.added_fat_mm - lookup(torch.from_numpy(body.height_mm).ravel(), place).float()

    unlabelled = tissue == Tissue.UNLABELLED
    tissue.masked_fill_(unlabelled, Tissue.MUSCLE)
    # Where a smooth field crosses zero it forms sheets, like the fat between muscles.
    fat = (tissue == Tissue.MUSCLE) & (shapes.abs() < subject.muscle_fat_planes)
    fat |= unlabelled & (shapes > subject.unlabelled_fat_level)
    added = (tissue == Tissue.AIR) & (depth_mm > 0)
    tissue.masked_fill_(fat | added, Tissue.FAT)
    tissue.masked_fill_(added & (depth_mm < 2), Tissue.SKIN)
    tissue.masked_fill_(z != index[0], Tissue.AIR)
    return tissue, depth_mm


def _lesion_voxels(
    subject: Subject, index: torch.Tensor, tissue: torch.Tensor, shapes: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The flat indices of what is inside a lesion, and which lesion each is in."""
    reach = torch.tensor([each.breaks_out for each in subject.lesions]).float()
    is_bone = _is_any(tissue, BONE)
    open_to_tumour = is_bone | (_beside(is_bone) & _is_any(tissue, _YIELDING)) if reach.any() else is_bone
    in_bone = torch.tensor([each.is_in_bone for each in subject.lesions])
    if not in_bone.all():
        open_to_tumour = open_to_tumour | _is_any(tissue, _OPEN_TO_LYMPHOMA)
    places = open_to_tumour.ravel().nonzero()[:, 0]
    points = index.view(3, -1)[:, places].T.float()
    centres = torch.from_numpy(np.array([each.centre_index for each in subject.lesions])).float()
    scales = torch.from_numpy(np.array([VOXEL_MM / each.radii_mm for each in subject.lesions])).float() ** 2
    squared = points**2 @ scales.T - 2 * points @ (centres * scales).T + (centres**2 * scales).sum(dim=1)
    nearest, which = squared.min(dim=1)
    is_at_home = is_bone.ravel()[places] == in_bone[which]
    inside = nearest < (1 + 0.25 * shapes.ravel()[places]) * torch.where(is_at_home, 1, reach[which] ** 2)
    inside &= is_at_home | (reach[which] > 0)
    return places[inside], which[inside]


def _beside(mask: torch.Tensor) -> torch.Tensor:
    """Within three voxels."""
    for axis in range(3):
        for step in (1, 2):
            mask = mask | mask.roll(step, axis) | mask.roll(-step, axis)
    return mask
