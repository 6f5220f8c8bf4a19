"""Bright things that are not bone disease, of any shape and in any place, to stand for whatever nobody has listed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wbdwi.training.simulator.blobs import ANY_TISSUE, SOFT_TISSUE, Blob, Role, s0_for
from wbdwi.training.simulator.disease import any_tumour_signal, necrotic_core
from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.sites import Outlines, Sites
from wbdwi.training.simulator.subject import Subject
from wbdwi.training.simulator.tissues import BONE, CANAL, MARROW, Tissue

_OUTSIDE_BONE = tuple(each for each in ANY_TISSUE if each not in (*BONE, *CANAL, Tissue.DISC, Tissue.BRAIN))
_HOSTS = (SOFT_TISSUE, _OUTSIDE_BONE, (Tissue.FAT, Tissue.UNLABELLED), (Tissue.MUSCLE, Tissue.UNLABELLED))
_VISCERA = (Tissue.LIVER, Tissue.SPLEEN, Tissue.KIDNEY, Tissue.LUNG, Tissue.BRAIN, Tissue.FLUID, Tissue.PROSTATE)
_MOST_SOLID_ADC_UM2_S = 1400
_SPOTS = (  # ADC, brightness at b900, radius, fat fraction, and where it grows
    ((330, 600), (1.2, 3.8), (6, 45), (0.35, 0.7), BONE),  # red marrow
    ((2150, 3000), (0.7, 3.5), (3, 12), (0.0, 0.7), BONE),  # a cyst or a haemangioma
    ((50, 380), (2, 14), (5, 18), (0.6, 0.9), ANY_TISSUE),  # a ghost of fat
    ((300, 1200), (0.02, 0.2), (5, 30), (0.1, 0.6), BONE),  # sclerosis or metal
)


def with_decoys(subject: Subject, sites: Sites, count: int, rng: np.random.Generator) -> Subject:
    """`count` outside bone, most of them touching it, and a few lesions in organs."""
    blobs = [blob for _ in range(count) for blob in _outside_bone(sites, rng)]
    for _ in range(rng.poisson(count / 4) if sites.has(_VISCERA) else 0):
        centre = sites.draw(_VISCERA, rng, evenly=rng.random() < 0.5)
        host = Tissue(sites.body.tissues.array[tuple(np.rint(centre).astype(int))])
        fields = Outlines().draw(log_uniform(rng, 4, 30), rng) | any_tumour_signal(rng)
        blobs.append(Blob(centre, role=Role.VISCERAL_LESION, grows_in=(host,), **fields))
    return replace(subject, others=(*subject.others, *blobs))


def with_harmless_spots(subject: Subject, sites: Sites, rng: np.random.Generator) -> Subject:
    """Spots in bone that are not disease."""
    blobs = []
    for kind in rng.choice(len(_SPOTS), rng.integers(0, 9) if sites.has(MARROW) else 0, p=(0.4, 0.15, 0.3, 0.15)):
        adc_range, brightness, radii_mm, fat_fraction, grows_in = _SPOTS[kind]
        adc, outline = rng.uniform(*adc_range), Outlines(most_stretch=1.8).draw(log_uniform(rng, *radii_mm), rng)
        outline |= {"fat_fraction": rng.uniform(*fat_fraction), "mottle": rng.uniform(0.05, 0.35)}
        s0 = s0_for(log_uniform(rng, *brightness), adc)
        blobs.append(
            Blob(sites.draw(MARROW, rng), s0=s0, adc_um2_s=adc, role=Role.HARMLESS, grows_in=grows_in, **outline)
        )
    return replace(subject, others=(*subject.others, *blobs))


def _outside_bone(sites: Sites, rng: np.random.Generator) -> Iterator[Blob]:
    grows_in = _HOSTS[rng.choice(len(_HOSTS), p=(0.4, 0.3, 0.15, 0.15))]
    outline = Outlines(most_stretch=rng.uniform(1, 2.2)).draw(log_uniform(rng, 3, 32), rng)
    centre = None
    if rng.random() < 0.65:
        centre = sites.beside_bone(np.median(outline["radii_mm"]) * rng.uniform(0.35, 1.2), grows_in, rng)
    if centre is None and not sites.has(grows_in):
        return
    signal = any_tumour_signal(rng)
    if rng.random() < 0.12:
        signal |= {"s0": log_uniform(rng, 2, 14), "adc_um2_s": rng.uniform(1500, 3000)}
    role = Role.NODE if signal["adc_um2_s"] < _MOST_SOLID_ADC_UM2_S else Role.ORGAN
    centre = sites.draw(grows_in, rng) if centre is None else centre
    blob = Blob(centre, role=role, grows_in=grows_in, mottle=rng.uniform(0, 0.55) ** 2, **outline | signal)
    yield blob
    if rng.random() < 0.1:
        yield necrotic_core(blob, rng)
    elif rng.random() < 0.25:  # what is normal tends to come in pairs
        twin = centre * (1, 1, -1) + (0, 0, 2 * sites.body.midline_column)
        yield replace(blob, centre_index=twin, axes=blob.axes * (1, 1, -1))
