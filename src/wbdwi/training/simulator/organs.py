"""Small organs that are normally bright on DWI and that label maps lack, placed by a body's landmarks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wbdwi.training.simulator.blobs import SOFT_TISSUE, Blob, Role, s0_for
from wbdwi.training.simulator.body import VOXEL_MM, Body
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.sites import Outlines, Sites, random_axes
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import Tissue

_IN_NECK = (*SOFT_TISSUE, Tissue.GLAND)
_IN_PELVIS = (*SOFT_TISSUE, Tissue.BOWEL, Tissue.BOWEL_CONTENT, Tissue.PROSTATE, Tissue.GONAD)
_IN_FAT = (Tissue.FAT, Tissue.UNLABELLED)
_OUTLINES = Outlines(("oval", "bent", "lobed", "cut"), most_stretch=1.25)


class Organ(NamedTuple):
    """Lengths run up, back and to the side, in mm. An organ that lies to the side is paired."""

    landmark: str
    offset_mm: tuple[float, float, float]
    radii_mm: tuple[float, float, float]
    brightness: tuple[float, float]  # at b900, as a multiple of muscle's
    adc_um2_s: tuple[float, float]
    grows_in: tuple[Tissue, ...] = SOFT_TISSUE
    share_of_people: float = 0.9
    fat_fraction: float = 0.08  # at most


ORGANS = {
    "parotid gland": Organ("atlas", (-8, -22, 52), (28, 18, 14), (2.5, 11), (700, 1250), _IN_NECK, fat_fraction=0.55),
    "submandibular gland": Organ("atlas", (-48, -48, 31), (17, 15, 10), (3, 11), (800, 1400), _IN_NECK, 0.9, 0.2),
    "palatine tonsil": Organ("atlas", (-20, -44, 16), (13, 8, 7), (5, 16), (550, 950)),
    "adenoid": Organ("atlas", (8, -36, 0), (9, 7, 13), (5, 16), (550, 950), share_of_people=0.6),
    "lingual tonsil": Organ("atlas", (-42, -50, 0), (8, 6, 13), (4, 14), (550, 950), share_of_people=0.6),
    "tongue": Organ("atlas", (-22, -78, 0), (18, 26, 19), (1, 4), (900, 1500), share_of_people=0.4, fat_fraction=0.3),
    "thyroid": Organ("neck base", (2, -42, 17), (22, 10, 9), (2, 7), (1000, 1700), _IN_NECK, 0.7),
    "breast": Organ("chest", (0, 0, 85), (32, 18, 34), (1.5, 7), (1000, 1900), _IN_FAT, 0.4, 0.5),
    "uterus": Organ("pubis", (58, 55, 0), (30, 26, 24), (2, 6), (1100, 1600), _IN_PELVIS, 0.3),
    "endometrium": Organ("pubis", (58, 55, 0), (17, 13, 10), (5, 14), (900, 1400), _IN_PELVIS, 0.35),
    "ovary": Organ("pubis", (68, 62, 44), (15, 11, 9), (4, 12), (900, 1600), _IN_PELVIS, 0.4),
    "prostate": Organ("pubis", (-6, 40, 0), (19, 18, 22), (2.5, 9), (750, 1600), _IN_PELVIS, 0.5),
    "rectal wall": Organ("pubis", (-10, 75, 0), (35, 12, 12), (2.5, 9), (850, 1500), _IN_PELVIS, 0.5),
    "testis": Organ("pubis", (-70, -12, 17), (21, 14, 12), (6, 18), (850, 1300), _IN_PELVIS, 0.55),
}
UNFORESEEN_ORGANS = {
    "lacrimal gland": Organ("atlas", (58, -88, 40), (8, 9, 6), (5, 10), (800, 1200), share_of_people=1),
    "sublingual gland": Organ("atlas", (-45, -88, 15), (8, 16, 6), (5, 10), (800, 1200), _IN_NECK, 1),
    "thymus": Organ("neck base", (-75, -72, 0), (28, 11, 20), (5, 10), (700, 1100), _IN_NECK, 1),
    "brown fat": Organ("neck base", (-8, -25, 62), (14, 12, 24), (4, 8), (700, 1100), share_of_people=1),
    "seminal vesicle": Organ("pubis", (22, 66, 22), (10, 9, 19), (4, 9), (900, 1400), _IN_PELVIS, 1),
    "crus of the penis": Organ("pubis", (-36, 26, 17), (8, 26, 8), (4, 9), (900, 1400), share_of_people=1),
    "iliopsoas bursa": Organ("pubis", (20, 6, 84), (24, 9, 13), (4, 8), (900, 1400), share_of_people=1),
}
"""Never trained on. Their signal is made like tumour's, whatever it truly is, since they are a test."""
_NODE_GROUPS = (  # landmark, offset and spread, in mm
    ("atlas", (-55, -18, 42), (32, 10, 7)),
    ("neck base", (-75, -50, 130), (20, 14, 12)),
    ("pubis", (-5, -8, 78), (24, 8, 14)),
    ("pubis", (55, 52, 52), (22, 14, 6)),
)


def with_organs(subject: Subject, sites: Sites, rng: np.random.Generator, *, unforeseen: bool = False) -> Subject:
    body = subject.body
    organs = [*ORGANS.values(), *(UNFORESEEN_ORGANS.values() if unforeseen else ())]
    blobs = [*_veins(sites, rng), *_nerves(body, rng), *_nodes(sites, rng), *_placed(organs, body, rng)]
    return replace(subject, others=(*subject.others, *blobs))


def _signal(
    brightness: tuple[float, float], adc_um2_s: tuple[float, float], rng: np.random.Generator
) -> tuple[float, float]:
    adc = rng.uniform(*adc_um2_s)
    return s0_for(log_uniform(rng, *brightness), adc), adc


def _placed(organs: Sequence[Organ], body: Body, rng: np.random.Generator) -> Iterator[Blob]:
    for organ in organs:
        if organ.landmark not in body.landmarks or rng.random() > organ.share_of_people:
            continue
        s0, adc = _signal(organ.brightness, organ.adc_um2_s, rng)
        offset_mm, size = organ.offset_mm + rng.normal(0, (5, 5, 3)), log_uniform(rng, 0.75, 1.35)
        own = {"mottle": rng.uniform(0, 0.3), "fat_fraction": rng.uniform(0, organ.fat_fraction)}
        for side in (-1, 1) if organ.offset_mm[2] else (1,):
            outline = _OUTLINES.draw(size, rng) | {"axes": np.eye(3) + rng.normal(0, 0.15, (3, 3))}
            outline["radii_mm"] *= organ.radii_mm
            centre = body.landmarks[organ.landmark] + (offset_mm * (1, 1, side) + rng.normal(0, 2, 3)) / VOXEL_MM
            yield Blob(centre, s0=s0, adc_um2_s=adc, role=Role.ORGAN, grows_in=organ.grows_in, **outline | own)


def _thread(start: np.ndarray, along_mm: np.ndarray, radius_mm: float, like: Blob, rng: np.random.Generator) -> Blob:
    radii_mm = np.array([np.linalg.norm(along_mm) / 2, radius_mm, radius_mm])
    centre, axes = start + along_mm / 2 / VOXEL_MM, random_axes(rng, along_mm)
    return replace(like, centre_index=centre, radii_mm=radii_mm, axes=axes, seed=int(rng.integers(2**30)))


def _model_thread(s0: float, adc_um2_s: float, grows_in: tuple[Tissue, ...] = SOFT_TISSUE) -> Blob:
    return Blob(np.zeros(3), np.ones(3), s0, adc_um2_s, Role.HARMLESS, grows_in, "bent", fat_fraction=0.1)


def _nerves(body: Body, rng: np.random.Generator) -> Iterator[Blob]:
    """A ganglion on either side of each level, with its root running down and out. Bone keeps them in the foramina."""
    s0, adc = _signal((2.5, 9), (900, 1500), rng)
    root = _model_thread(s0 * rng.uniform(0.5, 1), adc)
    reach_mm = log_uniform(rng, 12, 70)
    for centre in body.canal_line[rng.integers(10) :: rng.integers(9, 15)]:
        for side in (-1, 1):
            start = centre + np.array([0, -3, side * rng.uniform(13, 21)]) / VOXEL_MM
            heading = np.array([-rng.uniform(0.3, 1.2), -rng.uniform(0, 0.5), side * 0.7])
            yield _thread(start, heading * reach_mm * rng.uniform(0.5, 1.3), rng.uniform(1.6, 3), root, rng)
            yield replace(root, centre_index=start, radii_mm=rng.uniform(2.5, 5.5, 3), s0=s0)


def _veins(sites: Sites, rng: np.random.Generator) -> Iterator[Blob]:
    """Slow blood keeps its signal. Such veins run along bones: before the sacrum, behind the pubis, under the ribs."""
    vein = _model_thread(*_signal((2, 9), (1000, 2200), rng))
    for _ in range(rng.integers(0, 14)):
        if (start := sites.beside_bone(rng.uniform(2, 8), SOFT_TISSUE, rng)) is not None:
            yield _thread(start, rng.normal(0, (35, 18, 18)), rng.uniform(1.6, 4), vein, rng)


def _nodes(sites: Sites, rng: np.random.Generator) -> Iterator[Blob]:
    """Of normal size, in the neck, armpits, groins and pelvis, and along the great vessels."""
    landmarks, (s0, adc) = sites.body.landmarks, _signal((4, 13), (650, 1250), rng)
    centres = [
        landmarks[name] + rng.normal(offset_mm, spread_mm) * (1, 1, rng.choice((-1, 1))) / VOXEL_MM
        for name, offset_mm, spread_mm in _NODE_GROUPS
        if name in landmarks
        for _ in range(rng.integers(0, 14))
    ]
    if sites.has([Tissue.BLOOD]):
        centres += [sites.draw([Tissue.BLOOD], rng) + rng.normal(0, 5, 3) for _ in range(rng.integers(0, 14))]
    for centre in centres:
        radii_mm, own_s0 = rng.uniform((4, 2.2, 2.2), (9, 4.6, 4.6)), s0 * rng.uniform(0.7, 1.3)
        yield Blob(centre, radii_mm, own_s0, adc, Role.NODE, SOFT_TISSUE, axes=random_axes(rng), fat_fraction=0.08)
