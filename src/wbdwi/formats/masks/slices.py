"""From single slices, each with a position of its own, to volumes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

_ON_LATTICE = 0.05  # of a voxel
_WIDEST_STEP = 1.75  # times the expected one; a wider gap is made by empty slices that were left out


@dataclass(frozen=True, eq=False)
class Slice:
    array: np.ndarray
    steps_mm: np.ndarray  # a column for each of the array's two axes
    origin_mm: np.ndarray

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(*self.steps_mm.T)
        return normal / np.linalg.norm(normal)


def slice_step_mm(slices: Sequence[Slice], grid: Grid, stated_mm: float | None) -> float:
    """How much of the patient each slice stands for. Files leave out empty slices, and misstate or omit their step."""
    normal = slices[0].normal
    axis = int(np.abs(normal @ grid.axes).argmax())
    own_mm, origins = float(grid.spacing_mm[axis]), np.array([each.origin_mm for each in slices])
    places = grid.to_index(origins)[:, axis]
    gaps = np.diff(np.sort(origins @ normal))
    gaps = gaps[gaps > 0.05]
    if np.abs(places - np.rint(places)).max() < _ON_LATTICE and (len(gaps) or not stated_mm):
        stated_mm = max(stated_mm or 0, own_mm)  # they are the case's own slices
    expected_mm = stated_mm or own_mm
    near = gaps[gaps < _WIDEST_STEP * expected_mm]
    if not len(near):
        return expected_mm
    commonest = Counter(near.round(1).tolist()).most_common(1)[0][0]
    return float(near[near.round(1) == commonest].mean())


def stacked(slices: Sequence[Slice], step_mm: float) -> list[Volume]:
    """A volume for each lattice that the slices lie on: stations differ in theirs."""
    lattices: dict[Grid, list[tuple[int, np.ndarray]]] = {}
    for each in slices:
        steps = np.column_stack([each.normal * step_mm, each.steps_mm])
        own = Grid.from_steps((1, *each.array.shape), steps, each.origin_mm)
        for first, members in lattices.items():
            place = round(first.to_index(each.origin_mm)[0])
            if first.window((place, 0, 0), first.shape).matches(own, _ON_LATTICE * step_mm):
                members.append((place, each.array))
                break
        else:
            lattices[own] = [(0, each.array)]
    volumes = []
    for first, members in lattices.items():
        places = [place for place, _ in members]
        array = np.zeros((max(places) - min(places) + 1, *first.shape[1:]), members[0][1].dtype)
        for place, image in members:
            array[place - min(places)] = np.where(image != 0, image, array[place - min(places)])
        volumes.append(Volume(array, first.window((min(places), 0, 0), array.shape)))
    return volumes
