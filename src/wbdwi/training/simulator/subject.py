"""One simulated person: a body with its own build and tissue signals, and what is painted into it."""

from dataclasses import dataclass, replace

import numpy as np

from wbdwi.training.simulator.blobs import Blob, s0_for
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.protocol import Marrow
from wbdwi.training.simulator.tissues import MARROW, SIGNALS, Tissue

FATTY_MARROW_SHARE = 0.6  # in older patients marrow is as dark as fat, and bone is known by shape alone
_S0, _MOTTLE, _FAT_FRACTION = 0, 2, 3  # columns of the signals
_NEVER_LIKE_TUMOUR = (Tissue.FAT, Tissue.MUSCLE, Tissue.LUNG, Tissue.DISC, Tissue.JOINT, Tissue.CSF)


@dataclass(frozen=True, eq=False)
class Subject:
    body: Body
    signals: np.ndarray  # a row for each tissue: S0, ADC, mottle, fat fraction, T1-weighted signal
    stretch: np.ndarray  # of the body about its centre, along L, P and S
    warp_mm: tuple[Waves, ...]
    added_fat_mm: float
    muscle_fat_planes: float
    unlabelled_fat_level: float
    texture_offset: np.ndarray
    lesions: tuple[Blob, ...] = ()
    others: tuple[Blob, ...] = ()  # organs and decoys, which lesions are painted over
    cortex_signal: float = 1.0  # at the surface of every bone, as a share of its marrow's
    coarse_mottle: float = 0.0  # the share of each tissue's texture that is in patches of some centimetres

    def to_body_index(self, position_mm: np.ndarray) -> np.ndarray:
        grid = self.body.tissues.grid
        warp = np.stack([waves(position_mm) for waves in self.warp_mm], axis=-1)
        return grid.to_index(grid.centre_mm + (position_mm - grid.centre_mm) / self.stretch + warp)


def draw_subject(
    body: Body, rng: np.random.Generator, *, marrow: Marrow | None = None, variation: float = 1.0
) -> Subject:
    """With no blob yet. `variation` scales the change of shape."""
    marrow = marrow or ("fatty" if rng.random() < FATTY_MARROW_SHARE else "bright")
    return Subject(
        body=body,
        signals=_draw_signals(rng, marrow),
        stretch=np.exp(variation * (rng.uniform(-0.08, 0.1) + rng.uniform(-0.1, 0.1, 3))),
        warp_mm=tuple(Waves.draw(rng, (140, 600), variation * rng.uniform(2, 6)) for _ in range(3)),
        added_fat_mm=log_uniform(rng, 3, 28),
        muscle_fat_planes=rng.uniform(0, 0.22),
        unlabelled_fat_level=rng.uniform(-0.2, 1.2),
        texture_offset=rng.integers(0, 1000, 3),
    )


def varied(subject: Subject, rng: np.random.Generator) -> Subject:
    """Further from the textbook: patchy marrow, a dark cortex, and EPI distortion."""
    signals = subject.signals.copy()
    signals[list(MARROW), _MOTTLE] *= rng.uniform(0.6, 1.7)
    # Short waves, and most of them from front to back, which is the usual phase axis.
    ripples = (Waves.draw(rng, (60, 160), rng.uniform(0, most)) for most in (1.5, 3.0, 1.5))
    return replace(
        subject,
        signals=signals,
        warp_mm=tuple(map(Waves.plus, subject.warp_mm, ripples)),
        cortex_signal=min(rng.uniform(0, 2), 1),
        coarse_mottle=rng.uniform(0, 0.8),
    )


def with_wild_signals(subject: Subject, rng: np.random.Generator) -> Subject:
    """For training. Any organ may have tumour's signal, so that the network must go by what and where it is."""
    signals, like_tumour = subject.signals.copy(), rng.choice((0.0, 0.15, 0.5), p=(0.45, 0.4, 0.15))
    for tissue in SIGNALS:
        if tissue not in _NEVER_LIKE_TUMOUR and rng.random() < like_tumour * (0.3 if tissue == Tissue.SKIN else 1):
            adc = rng.uniform(550, 1300)
            signals[tissue, :2] = s0_for(log_uniform(rng, 3, 18), adc), adc
        elif tissue != Tissue.MUSCLE:
            signals[tissue, :2] *= np.exp(rng.normal(0, (0.25, 0.07)))
    if rng.random() < 0.25:  # the cord fills its canal, or the fluid around it has lost its signal by flowing
        signals[Tissue.CSF] = signals[Tissue.CORD] if rng.random() < 0.7 else signals[Tissue.BLOOD]
    if rng.random() < 0.15:  # dried discs and joints
        signals[[Tissue.DISC, Tissue.JOINT]] = signals[Tissue.CARTILAGE] * (rng.uniform(0.3, 1), 1, 1, 1, 1)
    if rng.random() < 0.15:  # the brightest red marrow, which is nearest to diffuse disease and otherwise rare
        adc = rng.uniform(490, 640)
        signals[list(MARROW), :2] = s0_for(rng.uniform(2.8, 5), adc), adc
        signals[list(MARROW), _FAT_FRACTION] = rng.uniform(0.4, 0.65)
        signals[Tissue.LIMB, _S0] *= rng.uniform(0.1, 1)
    if rng.random() < 0.2:  # each part of the skeleton has a marrow of its own, as after radiotherapy
        signals[list(MARROW), _S0] *= rng.uniform(0.15, 1.1, len(MARROW))
    signals[list(MARROW), _FAT_FRACTION] = (signals[list(MARROW), _FAT_FRACTION] + rng.normal(0, 0.08)).clip(0.25, 0.97)
    signals[[Tissue.MUSCLE, Tissue.LIVER], _FAT_FRACTION] = np.exp(rng.uniform(np.log(0.02), np.log(0.3), 2))
    signals[:, _MOTTLE] *= rng.uniform(0, 0.5) if rng.random() < 0.25 else rng.uniform(0.7, 1.2)
    planes = 0.0 if rng.random() < 0.25 else subject.muscle_fat_planes
    return replace(subject, signals=signals, muscle_fat_planes=planes)


def _draw_signals(rng: np.random.Generator, marrow: Marrow) -> np.ndarray:
    table = np.zeros((len(Tissue), 5), np.float32)
    for tissue, signal in SIGNALS.items():
        table[tissue] = (log_uniform(rng, *signal.s0), rng.uniform(*signal.adc_um2_s), *signal[2:])
    fat = table[Tissue.FAT]
    adc = rng.uniform(330, 620)
    red = np.array((s0_for(log_uniform(rng, 1.2, 4.8), adc), adc, 0.25, rng.uniform(0.4, 0.7), 1.6))
    if marrow == "fatty":
        trace = np.array((s0_for(log_uniform(rng, 0.1, 1.0), adc), adc, 0.5, 0.8, 1.9))
        red = fat if rng.random() < 0.6 else trace
    table[list(MARROW)] = red
    # Marrow turns fatty from the limbs inwards.
    for bone, least in ((Tissue.PELVIS, 0.5), (Tissue.THORAX, 0.5), (Tissue.SKULL, 0.2), (Tissue.LIMB, 0.05)):
        share = log_uniform(rng, least, 1.0)
        table[bone, _S0] *= share
        table[bone, _FAT_FRACTION] = share * red[_FAT_FRACTION] + (1 - share) * fat[_FAT_FRACTION]
    table[Tissue.CORTEX] = table[Tissue.PELVIS] * (rng.uniform(0.1, 0.7), 1, 1, 1, 0.25)
    return table
