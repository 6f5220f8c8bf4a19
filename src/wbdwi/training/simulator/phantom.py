"""What a subject is made of at each point of a grid, before any scanner looks at it."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch

from wbdwi.core.geometry import Grid
from wbdwi.training.simulator.blobs import DISEASE, Role, paint
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.fields import TEXTURE_SIDE, at_knots, between_knots, textures
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import BY_REGION, STRUCTURES, Tissue

SUBSLICES = 2  # thick slices mix tissues
CPU = torch.device("cpu")
_ROLES = {
    "lesions": DISEASE,
    "diffuse": (Role.DIFFUSE,),
    "micronodular": (Role.NODULES, Role.STUDDED_MARROW),
    "organs": (Role.ORGAN, Role.NODE, Role.VISCERAL_LESION),
    "nodes": (Role.NODE,),
    "viscera": (Role.VISCERAL_LESION,),
}
_TISSUES = STRUCTURES | {"nodes": (Tissue.NODE,)}
_ON_DEVICE: WeakKeyDictionary[Body, dict[tuple[str, torch.device], torch.Tensor]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a subject lies on a grid, and what is painted there. It is small enough to pass between processes."""

    grid: Grid
    index_knots: np.ndarray  # the body's indices, on a coarse lattice over the grid
    painted: np.ndarray  # flat indices of the body
    painters: np.ndarray  # the blob at each of them
    signals: np.ndarray  # a row for each tissue, and then for each blob
    roles: np.ndarray  # of the blobs


@dataclass(frozen=True, eq=False)
class Phantom:
    """Each tensor has `SUBSLICES` slices for each of the grid's."""

    grid: Grid
    tissue: torch.Tensor  # as it was before anything was painted over it
    material: torch.Tensor  # the tissue; or for a blob, its number after the tissues
    roles: np.ndarray
    s0: torch.Tensor
    adc_um2_s: torch.Tensor
    fat_fraction: torch.Tensor
    t1_weighted: torch.Tensor
    depth_mm: torch.Tensor
    bone_numbers: torch.Tensor  # of the nearest bone, with one sample in each voxel

    def shares(self, structures: Sequence[str]) -> torch.Tensor:
        """How much of each voxel each fills. `skeleton` includes bone that tumour has destroyed."""
        return torch.stack([merge_subslices(self._inside(name).float()) for name in structures])

    def mask(self, structure: str) -> np.ndarray:
        """By one sample in each voxel. Counting half-filled voxels, or not, would bias the volume."""
        return self._inside(structure)[::SUBSLICES].numpy()

    def regions(self) -> torch.Tensor:
        """Numbered as in a region map; 0 outside marrow, and where the region is unknown."""
        numbers = torch.tensor([BY_REGION.index(each) + 1 if each in BY_REGION else 0 for each in Tissue])
        return lookup(numbers.to(self.tissue.device), self.tissue[::SUBSLICES])

    def _inside(self, structure: str) -> torch.Tensor:
        is_member = [np.isin(list(Tissue), _TISSUES.get(structure, ())), np.isin(self.roles, _ROLES.get(structure, ()))]
        table = torch.from_numpy(np.concatenate(is_member)).to(self.tissue.device)
        return lookup(table, self.tissue if structure == "skeleton" else self.material)


def merge_subslices(values: torch.Tensor) -> torch.Tensor:
    return values.unflatten(0, (-1, SUBSLICES)).mean(dim=1)


def sample_phantom(subject: Subject, grid: Grid) -> Phantom:
    return fill(subject, lay_out(subject, grid))


def corners_in_body(index_knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return index_knots.min(axis=(1, 2, 3)) - 1, index_knots.max(axis=(1, 2, 3)) + 2


def knots_of(subject: Subject, grid: Grid) -> np.ndarray:
    return at_knots(subject.to_body_index, grid.with_spacing(grid.spacing_mm / (SUBSLICES, 1, 1)))


def lay_out(subject: Subject, grid: Grid, index_knots: np.ndarray | None = None) -> Layout:
    """`index_knots` spare the time of finding `knots_of` the subject again."""
    knots = knots_of(subject, grid) if index_knots is None else index_knots
    blobs = (*subject.others, *subject.lesions)
    signals = np.array([*subject.signals, *(each.signal for each in blobs)], np.float32)
    roles = np.array([each.role for each in blobs], int)
    return Layout(grid, knots, *paint(subject.body, blobs, *corners_in_body(knots)), signals, roles)


def fill(subject: Subject, layout: Layout, device: torch.device = CPU) -> Phantom:
    """The work that is done at every voxel, which a GPU can do."""
    body, (slices, rows, columns) = subject.body, layout.grid.shape
    knots, painted, painters, signals = (
        torch.from_numpy(each).to(device)
        for each in (layout.index_knots, layout.painted, layout.painters, layout.signals.T.copy())
    )
    index = between_knots(knots, (slices * SUBSLICES, rows, columns)).round_().int()
    mottle, shapes = textures_at(subject, index)
    place = _places(body, index)
    tissue, depth_mm = tissues_at(subject, index, shapes, place)

    canvas = torch.zeros(body.tissues.array.size, dtype=torch.int16, device=device)
    canvas[painted] = painters + len(Tissue)
    blob = lookup(canvas, place).int().masked_fill_(tissue == Tissue.AIR, 0)
    material = torch.maximum(tissue, blob)
    s0, adc, mottle_sd, fat_fraction, t1_weighted = (lookup(row, material) for row in signals)
    if subject.cortex_signal < 1:
        is_cortex = lookup(_of_body(body, "bone_surface", device), place) & (blob == 0)
        s0, t1_weighted = (torch.where(is_cortex, each * subject.cortex_signal, each) for each in (s0, t1_weighted))
    variation = mottle_sd.mul_(mottle.lerp_(shapes, subject.coarse_mottle))
    s0 *= variation.exp()
    fat_fraction.addcmul_(variation, fat_fraction * (1 - fat_fraction), value=-0.6).clamp_(0, 1)
    adc *= variation.mul_(0.2).add_(1)

    bones = torch.zeros_like(tissue[::SUBSLICES], dtype=torch.uint8)
    if body.bone_numbers is not None:
        bones = lookup(_of_body(body, "bone_numbers", device), place[::SUBSLICES])
    return Phantom(layout.grid, tissue, material, layout.roles, s0, adc, fat_fraction, t1_weighted, depth_mm, bones)


def textures_at(subject: Subject, index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Fine mottle and coarse shapes, at indices of the body."""
    z, y, x = (index[axis].add(int(subject.texture_offset[axis])) & (TEXTURE_SIDE - 1) for axis in range(3))
    place = x.add_(y, alpha=TEXTURE_SIDE).add_(z, alpha=TEXTURE_SIDE**2)
    mottle, shapes = textures(index.device)
    return lookup(mottle, place), lookup(shapes, place)


def lookup(table: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, index.ravel()).view(index.shape)


def tissues_at(
    subject: Subject, index: torch.Tensor, shapes: torch.Tensor, place: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """With the depth below the skin."""
    body = subject.body
    place = _places(body, index) if place is None else place
    tissue = lookup(_of_body(body, "tissues", index.device), place).int()
    depth_mm = subject.added_fat_mm - lookup(_of_body(body, "height_mm", index.device), place).float()

    unlabelled = tissue == Tissue.UNLABELLED
    tissue.masked_fill_(unlabelled, Tissue.MUSCLE)
    # Where a smooth field crosses zero it forms sheets, like the fat between muscles.
    fat = (tissue == Tissue.MUSCLE) & (shapes.abs() < subject.muscle_fat_planes)
    fat |= unlabelled & (shapes > subject.unlabelled_fat_level)
    added = (tissue == Tissue.AIR) & (depth_mm > 0)
    tissue.masked_fill_(fat | added, Tissue.FAT)
    tissue.masked_fill_(added & (depth_mm < 2), Tissue.SKIN)
    tissue.masked_fill_((index[0] < 0) | (index[0] >= body.tissues.grid.shape[0]), Tissue.AIR)
    return tissue, depth_mm


def _places(body: Body, index: torch.Tensor) -> torch.Tensor:
    """The flat index of the body's nearest voxel."""
    _, rows, columns = shape = body.tissues.grid.shape
    z, y, x = (index[axis].clamp(0, length - 1) for axis, length in enumerate(shape))
    return x.add_(y, alpha=columns).add_(z, alpha=rows * columns)


def _of_body(body: Body, name: str, device: torch.device) -> torch.Tensor:
    """One of its arrays, flat. It is copied to a GPU only once."""
    tensors = _ON_DEVICE.setdefault(body, {})
    if (name, device) not in tensors:
        array = body.tissues.array if name == "tissues" else getattr(body, name)
        tensors[name, device] = torch.from_numpy(array).ravel().to(device)
    return tensors[name, device]
