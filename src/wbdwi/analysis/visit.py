"""What a comparison needs of one analysed exam, and where its voxels lie at another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wbdwi.analysis.diffusion import MM2_PER_UM2, MUSCLE_ADC_UM2_S
from wbdwi.analysis.lesions import LESION_B_VALUE
from wbdwi.analysis.morphology import parts, united
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_LEAST_ROOTED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Visit:
    adc_um2_s: Volume
    signal: Volume  # computed b900, as a multiple of muscle's
    covered: Volume  # where a station reaches
    skeleton: Voxels
    lesions: Voxels
    regions: Volume | None = None
    is_reviewed: bool = False  # whether a reader has corrected the lesions
    diffuse: Mapping[str, Voxels] = field(default_factory=dict)  # the part of `lesions` that is not focal, by region
    follows_tumour_out_of_bone: bool = False  # whether its model can tell such tumour from what is bright beside bone

    @cached_property
    def lesion_mask(self) -> Volume:
        return self.lesions.mask()

    @cached_property
    def bone_mask(self) -> Volume:
        return (self.skeleton | self.lesions).mask()

    @cached_property
    def relative_s0(self) -> Volume:
        """As a multiple of muscle's; 0 where it is undefined."""
        faster_than_muscle = self.adc_um2_s.array.clip(0, 3500) - MUSCLE_ADC_UM2_S
        s0 = self.signal.array * np.exp(faster_than_muscle * (LESION_B_VALUE * MM2_PER_UM2))
        return self.signal.with_array(np.nan_to_num(s0).clip(0, 100))

    @cached_property
    def focal(self) -> Voxels:
        return self.lesions - united(self.diffuse.values(), self.lesions.grid)

    @cached_property
    def focal_mask(self) -> Volume:
        return self.focal.mask() if self.diffuse else self.lesion_mask

    @cached_property
    def diffuse_numbers(self) -> Volume:
        """The parts of `diffuse`, numbered from 1."""
        array = np.zeros(self.lesions.grid.shape, np.uint8)
        for number, part in enumerate(self.diffuse.values(), start=1):
            array.put(part.indices, number)
        return Volume(array, self.lesions.grid)

    @cached_property
    def lesion_parts(self) -> list[Voxels]:
        """The focal lesions, in the order of `lesions.csv`."""
        return parts(self.focal)


@dataclass(frozen=True, eq=False)
class Crossing:
    """From one visit to the same anatomy at another."""

    source: Visit
    target: Visit
    mapping: Callable[[np.ndarray], np.ndarray]  # of positions in mm, a row for each

    def positions_mm(self, voxels: Voxels) -> np.ndarray:
        return self.mapping(positions_mm(voxels)) if voxels else np.empty((0, 3))

    def values(self, voxels: Voxels, image: Volume, fill: float = np.nan) -> np.ndarray:
        """The target's image at the source's voxels."""
        return nearest_values(image, self.positions_mm(voxels), fill)

    @cached_property
    def rooted_in_bone(self) -> Voxels:
        """The source's lesions that have a part in the target's bone, with all that has grown out of it."""
        lesions = self.source.lesion_parts if self.source.follows_tumour_out_of_bone else []
        shares = (self.values(each, self.target.bone_mask, fill=False).mean() for each in lesions)
        rooted = (each for each, share in zip(lesions, shares, strict=True) if share >= _LEAST_ROOTED_SHARE)
        return united(rooted, self.source.lesions.grid)

    def shared(self, voxels: Voxels) -> Voxels:
        """Those that the target's exam covers too."""
        return voxels[self.values(voxels, self.target.covered, fill=False)]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two registered visits."""

    forward: Crossing
    backward: Crossing

    @property
    def baseline(self) -> Visit:
        return self.forward.source

    @property
    def follow_up(self) -> Visit:
        return self.forward.target

    @cached_property
    def shared_skeletons(self) -> tuple[Voxels, Voxels]:
        return self.forward.shared(self.baseline.skeleton), self.backward.shared(self.follow_up.skeleton)

    @cached_property
    def shared_lesions(self) -> tuple[Voxels, Voxels]:
        return self.forward.shared(self.baseline.lesions), self.backward.shared(self.follow_up.lesions)

    @cached_property
    def skeleton_dice(self) -> float:
        """Within the shared coverage."""
        before, after = self.shared_skeletons
        both = before[self.forward.values(before, self.follow_up.bone_mask, fill=False)]
        return 2 * both.volume_ml / (before.volume_ml + after.volume_ml) if both else 0.0


def positions_mm(voxels: Voxels) -> np.ndarray:
    return voxels.grid.to_patient(voxels.positions.T)


def nearest_values(image: Volume, at_mm: np.ndarray, fill: float) -> np.ndarray:
    """Never interpolated, which would mix a lesion's ADC with its neighbours'."""
    index = np.rint(image.grid.to_index(at_mm)).astype(np.intp)
    inside = ((index >= 0) & (index < image.grid.shape)).all(axis=1)
    values = np.full(len(index), fill, image.array.dtype)
    values[inside] = image.array[tuple(index[inside].T)]
    return values
