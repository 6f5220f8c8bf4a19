"""b-values that a gradient's length scales: some scanners and formats state only the largest of a scan."""

from collections.abc import Sequence

import numpy as np

from wbdwi.core.errors import InputError

_UNIT_LENGTHS = (0.98, 1.1)  # a direction may be rounded
_LEAST_WEIGHTED_B = 10


def scaled_b_values(
    stated: Sequence[float], gradients: Sequence[Sequence[float]], label: str, *, length_counts: bool = False
) -> list[float]:
    """b grows with the square of the length. A volume without a gradient keeps its b-value, as a trace image must.

    `length_counts` says that the format is known to scale, so that no gradient need have the full length.
    """
    b_values, lengths = np.array(stated, float), np.array([np.linalg.norm(each) for each in gradients])
    directed = (lengths > 0) & (b_values > _LEAST_WEIGHTED_B)
    short = directed & (lengths < _UNIT_LENGTHS[0])
    long = directed & (lengths > _UNIT_LENGTHS[1])
    if not short.any() and (length_counts or not long.any() or np.ptp(lengths[directed]) < 0.02):
        return list(stated)
    largest, shares = b_values.max(), (lengths / lengths[directed].max()) ** 2
    if np.ptp(b_values[directed]) and np.allclose((largest * shares)[directed], b_values[directed], rtol=0.05, atol=5):
        return list(stated)  # they have been scaled already
    full = directed & ~short & (b_values == largest)
    if length_counts or (full.any() and not long.any() and (b_values[short] == largest).all()):
        return np.where(short, np.rint(b_values * lengths**2), b_values).tolist()
    raise InputError(
        f"The gradients of {label} are not of length 1, and it is unclear whether that scales their b-values.",
        "Give each volume its true b-value, and a gradient of length 1 or 0.",
    )


def is_beside_directions(b_values: Sequence[float], gradients: Sequence[Sequence[float]]) -> list[bool]:
    """Beside three directions of its b-value, a volume without one may be any derived image, or a mislabelled b = 0."""
    directed = [b_value for b_value, gradient in zip(b_values, gradients, strict=True) if any(gradient)]
    return [
        b_value > 100 and not any(gradient) and directed.count(b_value) >= 3
        for b_value, gradient in zip(b_values, gradients, strict=True)
    ]
