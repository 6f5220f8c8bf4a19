"""One simulated person: a body with its own build, tissue signals and disease."""

from dataclasses import dataclass, replace

import numpy as np

from wbdwi.analysis.diffusion import MM2_PER_UM2, MUSCLE_ADC_UM2_S
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.protocol import Marrow
from wbdwi.training.simulator.tissues import MARROW, SIGNALS, Tissue

FATTY_MARROW_SHARE = 0.6  # in older patients marrow is as dark as fat, and bone is known by shape alone
_LYMPHOMA_SITES = {Tissue.BLOOD: 0.5, Tissue.NODE: 0.28, Tissue.SPLEEN: 0.1, Tissue.SPINE: 0.12}  # the last: any bone


@dataclass(frozen=True)
class Lesion:
    centre_index: np.ndarray  # on the body's grid
    radii_mm: np.ndarray
    s0: float
    adc_um2_s: float
    breaks_out: float = 0.0  # up to this share of its radius, it grows into fat and muscle too
    is_in_bone: bool = True


@dataclass(frozen=True, eq=False)
class Subject:
    body: Body
    signals: np.ndarray  # a row for each tissue: S0, ADC, mottle, fat fraction, T1-weighted signal
    lesions: tuple[Lesion, ...]
    stretch: np.ndarray  # of the body about its centre, along L, P and S
    warp_mm: tuple[Waves, ...]
    added_fat_mm: float
    muscle_fat_planes: float
    unlabelled_fat_level: float
    texture_offset: np.ndarray
    lesion_mottle: float = 0.15

    def to_body_index(self, position_mm: np.ndarray) -> np.ndarray:
        grid = self.body.tissues.grid
        warp = np.stack([waves(position_mm) for waves in self.warp_mm], axis=-1)
        return grid.to_index(grid.centre_mm + (position_mm - grid.centre_mm) / self.stretch + warp)


def draw_subject(
    body: Body,
    rng: np.random.Generator,
    *,
    lesion_count: int,
    diffuse: bool = False,
    marrow: Marrow | None = None,
    variation: float = 1.0,
) -> Subject:
    """With `diffuse`, each lesion fills the bones of a whole region. `variation` scales the change of shape."""
    marrow = marrow or ("fatty" if rng.random() < FATTY_MARROW_SHARE else "bright")
    centres = rng.choice(body.marrow_indices, lesion_count)
    return Subject(
        body=body,
        signals=_draw_signals(rng, marrow),
        lesions=tuple(_draw_lesion(rng, centre, (100, 600) if diffuse else (6, 24)) for centre in centres),
        stretch=np.exp(variation * (rng.uniform(-0.08, 0.1) + rng.uniform(-0.1, 0.1, 3))),
        warp_mm=tuple(Waves.draw(rng, (140, 600), variation * rng.uniform(2, 6)) for _ in range(3)),
        added_fat_mm=log_uniform(rng, 3, 28),
        muscle_fat_planes=rng.uniform(0, 0.22),
        unlabelled_fat_level=rng.uniform(-0.2, 1.2),
        texture_offset=rng.integers(0, 1000, 3),
    )


def varied(subject: Subject, rng: np.random.Generator) -> Subject:
    """Further from the textbook: faint, treated and extra-osseous disease, patchy marrow, and EPI distortion."""
    lesions = []
    for lesion in subject.lesions:
        kind = rng.choice(("usual", "wide", "treated"), p=(0.6, 0.3, 0.1))
        if kind != "usual":
            adc = rng.uniform(650, 1400) if kind == "wide" else rng.uniform(1350, 1900)
            brightness = log_uniform(rng, 3.2, 18) if kind == "wide" else log_uniform(rng, 2.5, 6)
            lesion = replace(lesion, s0=_s0_for(brightness, adc), adc_um2_s=adc)
        is_breaking_out = lesion.radii_mm.max() < 40 and rng.random() < 0.15
        lesions.append(replace(lesion, breaks_out=rng.uniform(0.5, 1) * is_breaking_out))
    signals = subject.signals.copy()
    signals[list(MARROW), 2] *= rng.uniform(0.6, 1.7)
    # Short waves, and most of them from front to back, which is the usual phase axis.
    ripples = (Waves.draw(rng, (60, 160), rng.uniform(0, most)) for most in (1.5, 3.0, 1.5))
    return replace(
        subject,
        signals=signals,
        lesions=tuple(lesions),
        lesion_mottle=log_uniform(rng, 0.05, 0.35),
        warp_mm=tuple(map(Waves.plus, subject.warp_mm, ripples)),
    )


def with_lymphoma(subject: Subject, rng: np.random.Generator) -> Subject:
    """Most of its lesions become nodal masses along the great vessels or elsewhere, or lie in the spleen."""
    tissues = subject.body.tissues.array[::2, ::2, ::2]
    sites = {tissue: 2 * np.argwhere(tissues == tissue) for tissue in _LYMPHOMA_SITES}
    lesions = []
    for lesion in subject.lesions:
        site = Tissue(rng.choice(list(_LYMPHOMA_SITES), p=list(_LYMPHOMA_SITES.values())))
        if site in MARROW or not len(sites[site]):
            lesions.append(lesion)
            continue
        centre = rng.choice(sites[site]) + rng.normal(0, 7 if site == Tissue.BLOOD else 0, 3)
        adc, radii_mm = rng.uniform(600, 1050), log_uniform(rng, 8, 28) * rng.uniform(0.75, 1.3, 3)
        s0 = _s0_for(log_uniform(rng, *((8, 16) if site == Tissue.SPLEEN else (4.5, 14))), adc)
        lesions.append(Lesion(centre, radii_mm, s0, adc, is_in_bone=False))
    return replace(subject, lesions=tuple(lesions))


def _s0_for(b900_to_muscle: float, adc_um2_s: float) -> float:
    """Published brightness is given at b900, relative to muscle."""
    return b900_to_muscle * float(np.exp(900 * MM2_PER_UM2 * (adc_um2_s - MUSCLE_ADC_UM2_S)))


def _draw_signals(rng: np.random.Generator, marrow: Marrow) -> np.ndarray:
    table = np.zeros((len(Tissue), 5), np.float32)
    for tissue, signal in SIGNALS.items():
        table[tissue] = (log_uniform(rng, *signal.s0), rng.uniform(*signal.adc_um2_s), *signal[2:])
    fat = table[Tissue.FAT]
    adc = rng.uniform(330, 620)
    red = np.array((_s0_for(log_uniform(rng, 1.2, 4.8), adc), adc, 0.25, rng.uniform(0.4, 0.7), 1.6))
    if marrow == "fatty":
        trace = np.array((_s0_for(log_uniform(rng, 0.1, 1.0), adc), adc, 0.5, 0.8, 1.9))
        red = fat if rng.random() < 0.6 else trace
    table[list(MARROW)] = red
    # Marrow turns fatty from the limbs inwards.
    for bone, least in ((Tissue.PELVIS, 0.5), (Tissue.THORAX, 0.5), (Tissue.SKULL, 0.2), (Tissue.LIMB, 0.05)):
        share = log_uniform(rng, least, 1.0)
        table[bone, 0] *= share
        table[bone, 3] = share * red[3] + (1 - share) * fat[3]
    table[Tissue.CORTEX] = table[Tissue.PELVIS] * (rng.uniform(0.1, 0.7), 1, 1, 1, 0.25)
    return table


def _draw_lesion(rng: np.random.Generator, centre_index: np.ndarray, radius_mm: tuple[float, float]) -> Lesion:
    adc = float(np.clip(rng.normal(920, 140), 680, 1300))
    radii_mm = log_uniform(rng, *radius_mm) * rng.uniform(0.75, 1.3, 3)
    return Lesion(centre_index, radii_mm, _s0_for(log_uniform(rng, 4, 10), adc), adc)
