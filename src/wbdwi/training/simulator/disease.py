"""Simulated disease. Brightness is at b900, as a multiple of muscle's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wbdwi.training.simulator.blobs import ANY_TISSUE, SOFT_TISSUE, Blob, Role, s0_for
from wbdwi.training.simulator.body import VOXEL_MM
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.protocol import Disease
from wbdwi.training.simulator.shapes import UNFORESEEN_SHAPES
from wbdwi.training.simulator.sites import Outlines, Sites, random_axes
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import BONE, MARROW, Tissue


class Tumour(NamedTuple):
    adc_um2_s: tuple[float, float]
    brightness: tuple[float, float]
    above_marrow: float  # it is at least this many times as bright as the patient's marrow
    fat_fraction: tuple[float, float] = (0.02, 0.25)


TUMOURS = {
    "usual": Tumour((680, 1200), (4, 10), 0.0),
    "wide": Tumour((650, 1400), (3.2, 28), 1.2),
    "faint": Tumour((750, 1250), (1.9, 4), 1.6, (0.05, 0.45)),
    "dense": Tumour((500, 600), (5, 12), 1.7),
    "nearly dense": Tumour((440, 720), (4.4, 20), 1.7),
    "treated": Tumour((1350, 1900), (2.3, 6), 0.0, (0.05, 0.65)),
}
_IN_TRAINING = {"usual": 0.4, "wide": 0.24, "faint": 0.12, "dense": 0.09, "nearly dense": 0.1, "treated": 0.05}
_ATYPICAL = {"usual": 0.5, "wide": 0.25, "faint": 0.15, "treated": 0.1}
_RADII_MM = {"small": (2.5, 5.0), "extraosseous": (14.0, 32.0), "unforeseen": (8.0, 24.0)}
_USUAL_RADII_MM, _DIFFUSE_RADII_MM = (6.0, 24.0), (100.0, 600.0)
_BEYOND_BONE = (*BONE, *SOFT_TISSUE, Tissue.LUNG, Tissue.JOINT, Tissue.CARTILAGE)
_AXIAL_BONE = tuple(each for each in BONE if each not in (Tissue.LIMB, Tissue.SKULL, Tissue.CORTEX))
_LYMPHOMA_SITES = {Tissue.BLOOD: 0.5, Tissue.NODE: 0.28, Tissue.SPLEEN: 0.1, Tissue.SPINE: 0.12}  # the last: any bone
_OPEN_TO_LYMPHOMA = (*SOFT_TISSUE, Tissue.LUNG, Tissue.SPLEEN, Tissue.BOWEL, Tissue.BOWEL_CONTENT)
_USUAL_OUTLINES = Outlines()


def with_disease(subject: Subject, disease: Disease, count: int, rng: np.random.Generator) -> Subject:
    """`count` lesions of one kind. Diffuse and micronodular ones each fill the bones of a whole region."""
    sites = Sites(subject.body)
    outlines = Outlines(UNFORESEEN_SHAPES) if disease == "unforeseen" else _USUAL_OUTLINES
    lesions: list[Blob] = []
    for _ in range(count):
        centre = sites.draw(MARROW, rng)
        kind = _one_of(_ATYPICAL, rng) if disease == "atypical" else "dense" if disease == "dense" else "usual"
        radius_mm = log_uniform(rng, *_RADII_MM.get(disease, _USUAL_RADII_MM))
        lesion = _lesion(subject, centre, radius_mm, kind, outlines, rng)
        if disease == "diffuse":
            lesions.append(_diffuse(lesion, rng))
        elif disease == "micronodular":
            lesions += _micronodular(subject, lesion, rng)
        elif disease == "extraosseous" or (disease == "atypical" and rng.random() < 0.15):
            lesions.append(replace(lesion, grows_in=_BEYOND_BONE))
        else:
            lesions.append(_as_lymphoma(lesion, sites, rng) if disease == "lymphoma" else lesion)
    return replace(subject, lesions=tuple(lesions))


def with_any_disease(subject: Subject, sites: Sites, count: int, rng: np.random.Generator) -> Subject:
    """For training: none, or every kind of bone disease, mixed as it is in patients and more wildly too."""
    if rng.random() < 0.22 or not sites.has(MARROW):
        return subject
    outlines, usual_kind = Outlines(most_stretch=rng.uniform(1, 1.9)), _one_of(_IN_TRAINING, rng)
    lesions: list[Blob] = []
    background, pattern = 0.0, rng.random()
    if pattern < 0.17:
        kind = _one_of({"usual": 0.66, "wide": 0.26, "faint": 0.04, "treated": 0.04}, rng)
        first = _lesion(subject, sites.draw(MARROW, rng), 1, kind, outlines, rng)
        if rng.random() < 0.1:  # only its brightness and its want of fat tell it from red marrow
            adc = rng.uniform(520, 690)
            first = replace(first, adc_um2_s=adc, s0=s0_for(log_uniform(rng, 6.5, 14), adc))
        if pattern < 0.13:
            grows_in = (BONE, MARROW, _AXIAL_BONE)[rng.integers(3)]
            lesions.append(replace(_diffuse(first, rng), grows_in=grows_in, mottle=rng.uniform(0, 0.35)))
            background = first.s0 / s0_for(1, first.adc_um2_s)
        else:
            lesions += _micronodular(subject, first, rng)
        if rng.random() < 0.55:
            return replace(subject, lesions=tuple(lesions))

    in_bone, mass_share = (BONE, MARROW)[rng.integers(2)], rng.choice((0.03, 0.15, 0.5), p=(0.4, 0.4, 0.2))
    for _ in range(count):
        is_mass = rng.random() < mass_share / (1 + len(lesions) / 15)
        radii_mm = (6, 42) if is_mass else (2.4, 7) if rng.random() < 0.35 else (5, 32)
        kind = usual_kind if rng.random() < 0.6 else _one_of(_IN_TRAINING, rng)
        centre = sites.draw(MARROW, rng, evenly=rng.random() < 0.4)
        lesion = _lesion(subject, centre, log_uniform(rng, *radii_mm), kind, outlines, rng)
        least_s0 = s0_for(1.6 * background, min(lesion.adc_um2_s, 1200))
        mottle = 0.0 if rng.random() < 0.15 else log_uniform(rng, 0.04, 0.35)
        lesion = replace(lesion, grows_in=in_bone, s0=max(lesion.s0, least_s0), mottle=mottle)
        lesions += _mass(lesion, rng) if is_mass else [lesion]
        if lesion.radii_mm.min() > 11 and rng.random() < 0.12:
            lesions.append(necrotic_core(lesions[-1], rng))
    return replace(subject, lesions=tuple(lesions))


def tumour_signal(kind: str, rng: np.random.Generator, marrow_brightness: float = 0.0) -> dict[str, Any]:
    """The fields of a `Blob` that give its signal."""
    tumour = TUMOURS[kind]
    adc = rng.uniform(*tumour.adc_um2_s)
    brightness = max(log_uniform(rng, *tumour.brightness), tumour.above_marrow * marrow_brightness)
    return {"s0": s0_for(brightness, adc), "adc_um2_s": adc, "fat_fraction": rng.uniform(*tumour.fat_fraction)}


def any_tumour_signal(rng: np.random.Generator) -> dict[str, Any]:
    """Decoys draw from the same signals as lesions, so that signal alone tells nothing."""
    return tumour_signal(_one_of(_IN_TRAINING, rng), rng)


def necrotic_core(blob: Blob, rng: np.random.Generator) -> Blob:
    radii_mm, s0 = blob.radii_mm * rng.uniform(0.3, 0.65), blob.s0 * rng.uniform(0.8, 1.8)
    return replace(blob, radii_mm=radii_mm, s0=s0, adc_um2_s=rng.uniform(1400, 2400))


def _one_of(shares: Mapping[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _lesion(
    subject: Subject, centre: np.ndarray, radius_mm: float, kind: str, outlines: Outlines, rng: np.random.Generator
) -> Blob:
    s0, adc = subject.signals[Tissue.SPINE, :2]
    return Blob(centre, **outlines.draw(radius_mm, rng) | tumour_signal(kind, rng, s0 / s0_for(1, adc)))


def _diffuse(lesion: Blob, rng: np.random.Generator) -> Blob:
    radii_mm = log_uniform(rng, *_DIFFUSE_RADII_MM) * rng.uniform(0.75, 1.3, 3)
    fat_fraction = lesion.fat_fraction + rng.uniform(0, 0.12)
    return replace(lesion, role=Role.DIFFUSE, radii_mm=radii_mm, shape="oval", fat_fraction=fat_fraction)


def _micronodular(subject: Subject, lesion: Blob, rng: np.random.Generator) -> list[Blob]:
    zone = replace(_diffuse(lesion, rng), grows_in=MARROW)
    s0, adc, mottle, fat_fraction, _ = map(float, subject.signals[Tissue.SPINE])
    between = replace(zone, role=Role.STUDDED_MARROW, s0=s0, adc_um2_s=adc, mottle=mottle, fat_fraction=fat_fraction)
    bright_s0 = max(zone.s0, s0_for(4.5, zone.adc_um2_s))
    return [between, replace(zone, role=Role.NODULES, s0=bright_s0, filled_share=rng.uniform(0.06, 0.3))]


def _mass(lesion: Blob, rng: np.random.Generator) -> list[Blob]:
    """It destroys its bone and the tissue around alike, or it grows out of one side of a lesion in the bone."""
    grows_in = (_BEYOND_BONE, (*_BEYOND_BONE, Tissue.CSF, Tissue.DISC), ANY_TISSUE)[rng.choice(3, p=(0.5, 0.25, 0.25))]
    if rng.random() < 0.55:
        return [replace(lesion, grows_in=grows_in)]
    radii_mm = lesion.radii_mm * rng.uniform(0.55, 1)
    centre = lesion.centre_index + random_axes(rng)[0] * radii_mm.min() * rng.uniform(0.1, 0.7) / VOXEL_MM
    return [lesion, replace(lesion, centre_index=centre, radii_mm=radii_mm, grows_in=grows_in, seed=lesion.seed + 1)]


def _as_lymphoma(lesion: Blob, sites: Sites, rng: np.random.Generator) -> Blob:
    """Most lesions become nodal masses along the great vessels or elsewhere, or lie in the spleen."""
    site = Tissue(rng.choice(list(_LYMPHOMA_SITES), p=list(_LYMPHOMA_SITES.values())))
    if site in MARROW or not sites.has([site]):
        return lesion
    centre = sites.draw([site], rng) + rng.normal(0, 7 if site == Tissue.BLOOD else 0, 3)
    adc, radii_mm = rng.uniform(600, 1050), log_uniform(rng, 8, 28) * rng.uniform(0.75, 1.3, 3)
    s0 = s0_for(log_uniform(rng, *((8, 16) if site == Tissue.SPLEEN else (4.5, 14))), adc)
    return Blob(centre, radii_mm, s0, adc, grows_in=_OPEN_TO_LYMPHOMA, seed=lesion.seed)
