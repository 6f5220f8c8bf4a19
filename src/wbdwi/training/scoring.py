"""Agreement between a mask and its truth."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume, common_grid


def dice(found: Volume, truth: Volume) -> float:
    """1 if both are empty."""
    common_grid(found, truth)
    total = np.count_nonzero(found.array) + np.count_nonzero(truth.array)
    return float(2 * np.count_nonzero(found.array & truth.array) / total) if total else 1.0


@dataclass(frozen=True, eq=False)
class Probes:
    """Points known to be bone, or known not to be."""

    positions_mm: np.ndarray
    is_bone: np.ndarray

    def score(self, skeleton: Volume) -> dict[str, int]:
        index = np.rint(skeleton.grid.to_index(self.positions_mm)).astype(int)
        if (index < 0).any() or (index >= skeleton.grid.shape).any():
            raise InputError("A probe point lies outside the exam.", "Give LPS millimetres, and the points' own exam.")
        inside = skeleton.array[tuple(index.T)]
        return {
            "bone_points": int(self.is_bone.sum()),
            "bone_points_inside": int((inside & self.is_bone).sum()),
            "other_points": int((~self.is_bone).sum()),
            "other_points_outside": int((~inside & ~self.is_bone).sum()),
        }


def read_probes(path: Path) -> Probes:
    columns = ("l_mm", "p_mm", "s_mm", "is_bone")
    try:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        table = np.array([[float(row[column]) for column in columns] for row in rows])
        return Probes(table[:, :3], table[:, 3] != 0)
    except (OSError, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{path.name} is not a table of probe points.",
            f"Give a comma-separated file whose first row is {','.join(columns)}, with numbers below it.",
        ) from error
