"""The first half of simulating a training patch: who lies where, and what is painted there. It needs no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.decoys import with_decoys, with_harmless_spots
from wbdwi.training.simulator.disease import with_any_disease
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.legs import draw_legs
from wbdwi.training.simulator.organs import with_organs
from wbdwi.training.simulator.phantom import Layout, corners_in_body, knots_of, lay_out
from wbdwi.training.simulator.sites import Sites
from wbdwi.training.simulator.subject import Subject, draw_subject, varied, with_wild_signals
from wbdwi.training.simulator.tissues import Tissue

THIN_SLAB_SLICES = 16
_SHAPE_VARIATION = 1.3
_ROOMY_MM3 = 50e6
_LEG_PAIRS, _LEG_SHARE = 2, 0.03
_WITHOUT_ORGANS_WEIGHT = 0.6  # of a body that comes from a CT alone
_HEAD_SHARE = 0.17  # brain and glands press on thin bones there, and few bodies have a head
_FEWEST_BRAIN_PLACES = 300


@dataclass(frozen=True, eq=False)
class PatchPlan:
    """Small enough to pass between processes, which is why the body is only a number."""

    body_number: int
    traits: dict[str, object]  # the subject's fields, but for its body and its blobs
    layout: Layout  # on the scanner's own voxels

    def subject(self, bodies: Sequence[Body]) -> Subject:
        return Subject(bodies[self.body_number], **self.traits)  # type: ignore[arg-type]


class Cohort:
    """The bodies to train on, and drawn legs, since no label map has any."""

    def __init__(self, bodies: Sequence[Body]) -> None:
        legs = [draw_legs(np.random.default_rng(seed)) for seed in range(_LEG_PAIRS)]
        self.bodies = [*bodies, *legs]
        for body in self.bodies:
            _ = body.landmarks, body.pelvis_indices, body.centre_mm  # found once, and not in each planning process
        bone = np.array([len(body.marrow_indices) for body in bodies], float)
        bone *= [_WITHOUT_ORGANS_WEIGHT if body.bone_numbers is None else 1 for body in bodies]
        self._with_brain = [
            number
            for number, body in enumerate(bodies)
            if len(body.places[Tissue.SKULL]) and len(body.places[Tissue.BRAIN]) > _FEWEST_BRAIN_PLACES
        ]
        self._shares = [*(bone / bone.sum() * (1 - _LEG_SHARE)), *[_LEG_SHARE / _LEG_PAIRS] * _LEG_PAIRS]

    def plan(self, shape: Sequence[int], spacing_mm: Sequence[float], rng: np.random.Generator) -> PatchPlan:
        of_head = bool(self._with_brain) and shape[0] > THIN_SLAB_SLICES and rng.random() < _HEAD_SHARE
        number = int(rng.choice(self._with_brain) if of_head else rng.choice(len(self.bodies), p=self._shares))
        body = self.bodies[number]
        subject = draw_subject(body, rng, variation=_SHAPE_VARIATION)
        subject = varied(subject, rng) if rng.random() < 0.85 else subject
        subject = with_wild_signals(subject, rng) if rng.random() < 0.85 else subject
        grid = _draw_grid(subject, shape, spacing_mm, rng, of_head=of_head)
        knots = knots_of(subject, grid)
        sites = Sites(body, corners_in_body(knots))
        subject = with_organs(subject, sites, rng) if rng.random() < 0.9 else subject
        room = min(np.prod(grid.size_mm) / _ROOMY_MM3, 1) ** 0.5  # too many blobs would hide the anatomy
        decoys = 0 if rng.random() < 0.15 else round(log_uniform(rng, 3, 40) * room)
        subject = with_decoys(subject, sites, decoys, rng)
        subject = with_harmless_spots(subject, sites, rng) if rng.random() < 0.6 else subject
        subject = with_any_disease(subject, sites, round(log_uniform(rng, 5, 100) * room), rng)
        traits = vars(replace(subject, lesions=(), others=())).copy()
        del traits["body"]
        return PatchPlan(number, traits, lay_out(subject, grid, knots))


def _draw_grid(
    subject: Subject, shape: Sequence[int], spacing_mm: Sequence[float], rng: np.random.Generator, *, of_head: bool
) -> Grid:
    body, thin = subject.body, shape[0] <= THIN_SLAB_SLICES
    # Thin slabs are mostly pelvic scans, and those are often angled.
    pelvic = not of_head and len(body.pelvis_indices) > 0 and rng.random() < (0.6 if thin else 0.1)
    size_mm = np.multiply(shape, spacing_mm)[::-1]
    anchors = body.places[Tissue.SKULL] if of_head else body.pelvis_indices if pelvic else body.marrow_indices
    centre = body.tissues.grid.to_patient(rng.choice(anchors))
    centre += rng.normal(0, 0.08, 3) * size_mm
    if pelvic or of_head:
        centre[2] -= rng.uniform(0, 70)
    middle = body.tissues.grid.to_patient(body.pelvis_indices[::50].mean(axis=0)) if pelvic else body.centre_mm
    pull = 0.9 if pelvic and thin else size_mm[:2] / 400 * rng.uniform(0.6, 1.3)
    centre[:2] += (middle - centre)[:2] * np.minimum(pull, 1)
    # A long patch should hold body, and not the air beyond its end.
    slack_mm = max(body.tissues.grid.size_mm[0] - 0.7 * size_mm[2], 0) / 2
    centre[2] = np.clip(centre[2], body.centre_mm[2] - slack_mm, body.centre_mm[2] + slack_mm)
    centre = body.tissues.grid.centre_mm + (centre - body.tissues.grid.centre_mm) * subject.stretch

    tilt_degrees = np.array([6, 4, 6]) * rng.normal(size=3) * min(400 / size_mm[2], 1)
    if thin and rng.random() < 0.6:
        tilt_degrees[0] = rng.uniform(-38, 12)
    axes = Rotation.from_euler("xyz", tilt_degrees, degrees=True).as_matrix() @ AXIAL
    grid = Grid.centred(shape, spacing_mm, centre, axes)
    if rng.random() < 0.25:
        return grid
    pixel_mm = log_uniform(rng, 1.6, 3.3)
    slice_mm = rng.uniform(3, 5) if thin else rng.choice((4, 5, 6, 7), p=(0.1, 0.6, 0.22, 0.08))
    return grid.with_spacing((slice_mm, pixel_mm, pixel_mm))
