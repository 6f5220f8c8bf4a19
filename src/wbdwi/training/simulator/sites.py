"""Where blobs go, and how they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wbdwi.training.simulator.body import VOXEL_MM, Body
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.shapes import TRAINED_SHAPES
from wbdwi.training.simulator.tissues import MARROW, Tissue


class Sites:
    """Random places in a body, or in the part of it between two corners."""

    def __init__(self, body: Body, corners: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.body = body
        self._corners = corners
        self._places: dict[Tissue, np.ndarray] = {}

    def has(self, tissues: Sequence[Tissue]) -> bool:
        return any(len(self._of(each)) for each in tissues)

    def draw(self, tissues: Sequence[Tissue], rng: np.random.Generator, evenly: bool = False) -> np.ndarray:
        """By volume; or `evenly` among the tissues, so that small ones get their turn. It needs `has(tissues)`."""
        weights = np.array([len(self._of(each)) for each in tissues], float)
        weights = np.minimum(weights, 50) if evenly else weights
        places = self._of(tissues[rng.choice(len(tissues), p=weights / weights.sum())])
        return places[rng.integers(len(places))] + rng.uniform(-0.5, 0.5, 3)

    def beside_bone(self, distance_mm: float, among: Sequence[Tissue], rng: np.random.Generator) -> np.ndarray | None:
        """In one of the tissues, about that far from a bone's surface; None if a few tries find no such place."""
        tissues = self.body.tissues.array
        steps = np.arange(0, (distance_mm + 40) / VOXEL_MM)[:, None]
        for _ in range(6 if self.has(MARROW) else 0):
            ray = self.draw(MARROW, rng, evenly=rng.random() < 0.5) + steps * random_axes(rng)[0]
            along = tissues[tuple(np.clip(ray, 0, np.array(tissues.shape) - 1).astype(int).T)]
            step = int(np.isin(along, (*MARROW, Tissue.CORTEX)).argmin() + distance_mm / VOXEL_MM)
            if step < len(ray) and along[step] in among:
                return ray[step]
        return None

    def _of(self, tissue: Tissue) -> np.ndarray:
        if tissue not in self._places:
            places = self.body.places[tissue]
            if self._corners is not None:
                places = places[((places >= self._corners[0]) & (places < self._corners[1])).all(axis=1)]
            self._places[tissue] = places
        return self._places[tissue]


@dataclass(frozen=True)
class Outlines:
    """A family of shapes to draw from."""

    shapes: Sequence[str] = TRAINED_SHAPES
    most_stretch: float = 1.3

    def draw(self, radius_mm: float, rng: np.random.Generator) -> dict[str, Any]:
        """The fields of a `Blob` that give its outline."""
        return {
            "radii_mm": radius_mm * self.most_stretch ** rng.uniform(-1, 1, 3),
            "shape": self.shapes[rng.integers(len(self.shapes))],
            "axes": random_axes(rng),
            "roughness": 0.0 if rng.random() < 0.25 else log_uniform(rng, 0.04, 0.25),
            "seed": int(rng.integers(2**30)),
        }


def random_axes(rng: np.random.Generator, first: Sequence[float] | np.ndarray | None = None) -> np.ndarray:
    """Three perpendicular unit rows."""
    columns = rng.normal(size=(3, 3))
    if first is not None:
        columns[:, 0] = first
    axes, scales = np.linalg.qr(columns)
    return (axes * np.sign(np.diag(scales))).T
