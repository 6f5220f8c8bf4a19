"""A skeleton's probability from several atlases, each weighted by how well it matches around each voxel."""

from dataclasses import dataclass

import numpy as np
import torch

from wbdwi.analysis.registration.bodies import Quality, register_bodies
from wbdwi.analysis.registration.elastic import smoothed
from wbdwi.analysis.registration.fitting import Pyramid
from wbdwi.analysis.registration.transform import along_axes, interpolation
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

_FINEST_MM = 2.5
_WEIGHT_MM = 6  # one of registration's levels, so its pyramid is there already
_LEAST_MISMATCH, _SHARPNESS = 0.02, 2


@dataclass(frozen=True, eq=False)
class Member:
    """One atlas."""

    physique: dict[str, Volume]
    skeleton: Volume  # a mask, or each voxel's share of bone


class Fusion:
    """Holds two sums, however many members are added. The patient's pyramid is made once."""

    def __init__(self, patient: Pyramid, exam: Grid) -> None:
        self._patient, self._exam = patient, exam
        self._grid = patient.grid.with_spacing(np.maximum(exam.spacing_mm, _FINEST_MM))
        self._spread = interpolation(patient.grid_at(_WEIGHT_MM), self._grid)
        self._votes, self._weights = torch.zeros(2, *self._grid.shape)

    def add(self, member: Member) -> Quality:
        """A member whose registration fails adds nothing."""
        found = register_bodies(self._patient, Pyramid(member.physique, self._patient.device))
        if not found.quality.failure:
            mismatch, known = found.mismatch(_WEIGHT_MM)
            local = smoothed(torch.stack([mismatch * known, known]), times=2)
            weight = (local[0] / local[1].clamp(min=1e-3) + _LEAST_MISMATCH) ** -_SHARPNESS * (known > 0.5)
            vote = torch.from_numpy(found.transform.pulled(member.skeleton, self._grid).array)
            weight = along_axes(self._spread, weight).mul_(vote.isfinite())
            self._votes.addcmul_(vote.nan_to_num_(), weight)
            self._weights += weight
        return found.quality

    def probability(self) -> Volume:
        """On the exam's grid; NaN where no atlas reaches."""
        return Volume((self._votes / self._weights).clamp_(0, 1).numpy(), self._grid).resampled(self._exam, fill=np.nan)
