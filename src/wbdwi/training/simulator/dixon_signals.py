"""The water and fat signal of each tissue, under weightings from T1 through proton density to T2."""

import numpy as np

from wbdwi.training.simulator.fields import log_uniform
from wbdwi.training.simulator.tissues import MARROW, SIGNALS, VERTEBRAE, Tissue

_PROTON_DENSITY = {Tissue.FAT: 1.3, Tissue.LUNG: 0.08, Tissue.DISC: 1.25, Tissue.CSF: 1.2, Tissue.CORD: 1.2}
_MOTTLE = {Tissue.BOWEL_CONTENT: 0.8, Tissue.BOWEL: 0.25, Tissue.LUNG: 0.6, Tissue.BLOOD: 0.2, Tissue.SKIN: 0.2}
_RANDOM_SHARE = 0.04


def draw_dixon_signals(rng: np.random.Generator, t1_share: float = 0.55) -> np.ndarray:
    """A row for each tissue: water and fat as multiples of muscle's signal, and the SD of their logarithm.

    `t1_share` is how often the weighting is by T1.
    """
    t1 = rng.uniform(0.6, 1.3) if rng.random() < t1_share else rng.uniform(0, 0.7) ** 2
    t2 = rng.uniform(0.2, 0.9) if rng.random() < 0.2 else 0.0
    spread = rng.uniform(0.08, 0.3) if rng.random() > _RANDOM_SHARE else 0.6
    table = np.zeros((len(Tissue), 3), np.float32)
    for tissue, signal in SIGNALS.items():
        total = signal.t1_weighted**t1 * _PROTON_DENSITY.get(tissue, 1.0) ** max(1 - t1, 0)
        if tissue not in (Tissue.FAT, Tissue.LUNG):
            total *= float(np.prod(signal.s0)) ** (t2 / 2)
        total *= np.exp(rng.normal(0, spread * (tissue != Tissue.MUSCLE)))
        share = {Tissue.FAT: 1 - log_uniform(rng, 0.01, 0.13), Tissue.MUSCLE: log_uniform(rng, 0.02, 0.15)}.get(
            tissue, signal.fat_fraction
        )
        table[tissue] = total * (1 - share), total * share, _MOTTLE.get(tissue, 0.08) * rng.uniform(0.3, 1.5)
    table[Tissue.FAT] *= (*[np.exp(t2)] * 2, 1)
    table[Tissue.LIVER, :2] *= rng.uniform(0.55, 1.15)
    if rng.random() < 0.3:  # steatosis
        table[Tissue.LIVER, 1] = table[Tissue.FAT, 1] * rng.uniform(0.08, 0.35)
    table[Tissue.KIDNEY, :2] *= rng.uniform(1, 1.5)
    table[Tissue.JOINT, 0] *= rng.uniform(0.7, 1.5)
    table[Tissue.BOWEL_CONTENT, :2] *= log_uniform(rng, 0.3, 2)
    if rng.random() < 0.7:
        table[Tissue.CORD, 0] = np.sqrt(table[Tissue.CORD, 0] * table[Tissue.CSF, 0])  # roots in fluid

    # From packed with tumour to aged; marrow turns fatty from the limbs inwards.
    red = rng.uniform(0.2, 0.8) if rng.random() < 0.88 else rng.uniform(0.04, 0.3)
    density, mottle = rng.uniform(0.55, 1.15), rng.uniform(0.04, 0.22)
    density = min(density, 0.95 / (1 - red))  # trabeculae keep its water below muscle's
    most_yellow = rng.choice((0.4, 1.0))
    for bone in MARROW:
        yellow = 0.0 if bone in VERTEBRAE else rng.uniform(0, most_yellow)
        if bone == Tissue.LIMB:
            yellow = rng.uniform(0.85, 1) if rng.random() < 0.75 else rng.uniform(0.2, 0.85)
        share = red + (0.97 - red) * yellow
        solid = density + (1 - density) * yellow
        table[bone] = solid * (1 - share), solid * share * table[Tissue.FAT, :2].sum(), mottle
    return table
