"""A complete body for the simulator: what label maps lack is supplied here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.training.simulator.tissues import BONE, CANAL, MARROW, VERTEBRAE, Tissue

VOXEL_MM = 2.0
_MARGIN_MM = 90.0  # room for supplied muscle and for the fat that each subject adds
_FEWEST_PLACES = 50  # fewer are stray labels
_SOFT = (Tissue.AIR, Tissue.FAT, Tissue.MUSCLE, Tissue.UNLABELLED)


@dataclass(frozen=True, eq=False)
class Body:
    """`Tissue` values on an axial 2 mm grid."""

    tissues: Volume
    bone_numbers: np.ndarray | None = None  # as in a bone map, of the nearest bone; 0 where it has no known name

    @cached_property
    def height_mm(self) -> np.ndarray:
        """Distance above the outline; negative inside the body."""
        inside = self.tissues.array != Tissue.AIR
        height = distance_mm(inside) - distance_mm(~inside)
        head = (self.tissues.array == Tissue.SKULL).any(axis=(1, 2))
        height[head] *= np.where(height[head] > 0, 4, 1)  # heads gain little fat
        return np.clip(height, -127, 127).astype(np.int8)

    @cached_property
    def centre_mm(self) -> np.ndarray:
        """Half way up the body, and on the axis of its trunk, where a radiographer would centre it."""
        grid = self.tissues.grid
        _, row, column = np.argwhere(self.tissues.array[::4, ::4, ::4] != Tissue.AIR).mean(axis=0) * 4
        return grid.to_patient(((grid.shape[0] - 1) / 2, row, column))

    @cached_property
    def midline_column(self) -> float:
        return float(self.tissues.grid.to_index(self.centre_mm)[2])

    @cached_property
    def places(self) -> dict[Tissue, np.ndarray]:
        """An even sample of each tissue's indices, one for 27 voxels."""
        sample = self.tissues.array[1:-1:3, 1:-1:3, 1:-1:3]
        return {tissue: (np.argwhere(sample == tissue) * 3 + 1).astype(np.int16) for tissue in Tissue if tissue}

    @cached_property
    def bone_surface(self) -> np.ndarray:
        bone = np.isin(self.tissues.array, BONE)
        return bone & ~ndimage.binary_erosion(bone, border_value=1)

    @cached_property
    def canal_line(self) -> np.ndarray:
        """The centre of the spinal canal in each slice that has one, from the feet up."""
        canal = np.isin(self.tissues.array, CANAL)
        centres = [(z, *np.argwhere(canal[z]).mean(axis=0)) for z in np.flatnonzero(canal.any(axis=(1, 2)))]
        return np.array(centres).reshape(-1, 3)

    @cached_property
    def landmarks(self) -> dict[str, np.ndarray]:
        """Those in view: the canal at the `atlas` and the `neck base`, the front of the `chest`, and the `pubis`."""
        found = {}
        neck, pelvis = self.places[Tissue.CERVICAL_SPINE], self.places[Tissue.PELVIS]
        if len(neck) > _FEWEST_PLACES and len(self.canal_line):
            base, top = (self._canal_at(height) for height in np.percentile(neck[:, 0], (5, 95)))
            found["neck base"] = base
            if len(self.places[Tissue.SKULL]):
                found["atlas"] = top
        if len(thorax := self.places[Tissue.THORAX]) > _FEWEST_PLACES:
            level = np.percentile(thorax[:, 0], 95) - 150 / VOXEL_MM
            if len(ribs := thorax[np.abs(thorax[:, 0] - level) < 20]) and len(neck):
                found["chest"] = np.array([level, ribs[:, 1].min() - 3, self.midline_column])
        if len(pelvis) > _FEWEST_PLACES and (bottom := np.percentile(pelvis[:, 0], 1)) > 5:
            middle = np.median(pelvis[:, 2])
            pubis = pelvis[(np.abs(pelvis[:, 2] - middle) < 10) & (pelvis[:, 0] < bottom + 40)]
            if len(pubis):
                found["pubis"] = pubis[pubis[:, 1] <= np.median(pubis[:, 1])].mean(axis=0)
        return found

    def _canal_at(self, height: float) -> np.ndarray:
        return np.array([height, *self.canal_line[np.abs(self.canal_line[:, 0] - height).argmin(), 1:]])

    @cached_property
    def marrow_indices(self) -> np.ndarray:
        return np.argwhere(np.isin(self.tissues.array, MARROW)).astype(np.int16)

    @cached_property
    def pelvis_indices(self) -> np.ndarray:
        return np.argwhere(self.tissues.array == Tissue.PELVIS).astype(np.int16)


def complete_body(tissues: Volume, bone_numbers: Volume | None = None) -> Body:
    body = add_detail(add_bulk(tissues))
    if bone_numbers is None or not bone_numbers.array.any():
        return body
    numbers, is_bone = bone_numbers.resampled(body.tissues.grid).array, np.isin(body.tissues.array, BONE)
    # Tumour that has grown out of a bone takes its name.
    nearest = ndimage.distance_transform_edt(numbers[::2, ::2, ::2] == 0, return_distances=False, return_indices=True)
    around = _doubled(numbers[::2, ::2, ::2][tuple(nearest)], numbers.shape)
    return Body(body.tissues, np.where(is_bone, numbers, around))


def add_bulk(tissues: Volume) -> Volume:
    """On the body grid, with the outline, fat, muscle and discs that the label map has not."""
    volume = _on_body_grid(tissues)
    if not (volume.array == Tissue.FAT).any():
        _add_outline(volume.array)
    _keep_patient_only(volume.array)
    if not (volume.array == Tissue.DISC).any():
        _add_discs(volume.array)
    return volume


def add_detail(bulk: Volume) -> Body:
    """Joint fluid, cortex, cord, bowel content, nodes and small vessels."""
    array = bulk.array.copy()
    _add_joints_and_cortex(array)
    for organ, core in ((Tissue.CSF, Tissue.CORD), (Tissue.BOWEL, Tissue.BOWEL_CONTENT)):
        array[ndimage.binary_erosion(array == organ, iterations=2)] = core
    _add_nodes_and_vessels(array, np.random.default_rng(0))
    return Body(bulk.with_array(array))


def _on_body_grid(tissues: Volume) -> Volume:
    box = bounding_box(tissues.array != Tissue.AIR)
    used = tissues.grid.window([part.start for part in box], [part.stop - part.start for part in box])
    size_mm = used.size_mm + np.array([0, 2 * _MARGIN_MM, 2 * _MARGIN_MM])
    grid = Grid.centred((size_mm // VOXEL_MM).astype(int).tolist(), VOXEL_MM, used.centre_mm)
    return Volume(tissues.resampled(grid).array.copy(), grid)


def distance_mm(mask: np.ndarray) -> np.ndarray:
    """Distance to the mask, measured at half resolution, which is eight times faster and exact enough."""
    coarse = mask[::2, ::2, ::2]
    if not coarse.any():
        return np.full(mask.shape, 1e3, np.float32)
    distance = ndimage.distance_transform_edt(~coarse, sampling=2 * VOXEL_MM).astype(np.float32)
    return ndimage.uniform_filter(_doubled(distance, mask.shape), 3)


def _doubled(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return coarse.repeat(2, 0).repeat(2, 1).repeat(2, 2)[tuple(map(slice, shape))]


def fill_slices(mask: np.ndarray) -> np.ndarray:
    return np.stack([ndimage.binary_fill_holes(plane) for plane in mask])


def _add_outline(array: np.ndarray) -> None:
    labelled = array != Tissue.AIR
    to_bone = distance_mm(np.isin(array, (*MARROW, Tissue.CARTILAGE)))
    has_all_muscles = (array == Tissue.MUSCLE).sum() > 2.5 * np.isin(array, MARROW).sum() and (
        array == Tissue.DISC
    ).any()
    limbs = np.zeros_like(labelled) if has_all_muscles else distance_mm(array == Tissue.LIMB) < 42
    closing_mm = 14 if has_all_muscles else 45
    core = distance_mm(~fill_slices(distance_mm(labelled | limbs) < closing_mm)) > closing_mm
    core = fill_slices(core | labelled | limbs)
    to_core = distance_mm(core)
    to_organ = distance_mm(labelled & ~np.isin(array, (*MARROW, Tissue.MUSCLE, Tissue.CARTILAGE, Tissue.CSF)))
    wall_mm = 0 if has_all_muscles else 7
    array[~labelled & (to_core <= wall_mm + 5)] = Tissue.FAT
    if not has_all_muscles:
        array[~labelled & core & ((to_bone < to_organ) | limbs)] = Tissue.UNLABELLED
        wall = ~labelled & (to_core <= wall_mm) & (distance_mm(~core) < 5)
        array[wall & (distance_mm(array == Tissue.MUSCLE) > 10)] = Tissue.MUSCLE


def _keep_patient_only(array: np.ndarray) -> None:
    """Drop a CT's couch and cables, and call enclosed air gas."""
    solid = ndimage.binary_opening(array != Tissue.AIR, np.ones((1, 5, 5), bool))
    patient = fill_slices(solid | ~np.isin(array, _SOFT))
    array[~patient] = Tissue.AIR
    array[patient & (array == Tissue.AIR)] = Tissue.LUNG


def _add_discs(array: np.ndarray) -> None:
    between = ndimage.binary_closing(np.isin(array, (*VERTEBRAE, Tissue.OTHER_BONE)), np.ones((8, 1, 1), bool))
    column = ndimage.binary_opening(between, np.ones((1, 6, 6), bool))
    array[column & np.isin(array, _SOFT)] = Tissue.DISC


def _add_joints_and_cortex(array: np.ndarray) -> None:
    limb, pelvis, soft = array == Tissue.LIMB, array == Tissue.PELVIS, np.isin(array, _SOFT)
    sockets = pelvis | (array == Tissue.THORAX)
    capsule = ndimage.binary_dilation(limb) & (distance_mm(sockets) < 14) & (soft | sockets)
    symphysis_and_sacroiliac = ndimage.binary_closing(pelvis | np.isin(array, VERTEBRAE), np.ones((1, 1, 5), bool))
    symphysis_and_sacroiliac &= soft & ndimage.binary_dilation(pelvis, np.ones((1, 1, 5), bool))
    array[capsule | symphysis_and_sacroiliac] = Tissue.JOINT
    bone = np.isin(array, BONE)
    array[bone & (limb | pelvis) & ~ndimage.binary_erosion(bone, border_value=1)] = Tissue.CORTEX


def _add_nodes_and_vessels(array: np.ndarray, rng: np.random.Generator) -> None:
    """Bright dots and threads in fat, which real DWI is full of."""
    fat = np.isin(array, (Tissue.FAT, Tissue.UNLABELLED))
    places = np.argwhere(fat)
    litres = len(places) * VOXEL_MM**3 / 1e6
    for tissue, per_litre, length, width in ((Tissue.NODE, 3, 4, 3), (Tissue.SMALL_VESSEL, 5, 60, 2)):
        marks = np.zeros(array.shape, bool)
        for start in rng.choice(places, int(litres * per_litre)):
            heading = rng.normal(size=3) * (2, 1, 1) + np.cumsum(rng.normal(0, 0.3, (length, 3)), axis=0)
            path = start + np.cumsum(heading / np.linalg.norm(heading, axis=1, keepdims=True), axis=0)
            marks[tuple(np.clip(path, 0, np.array(array.shape) - 1).astype(int).T)] = True
        array[ndimage.maximum_filter(marks, width) & fat] = tissue
