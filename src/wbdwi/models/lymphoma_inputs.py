"""How an exam is shown to the lymphoma network: each channel from 0 to 1, as in the normal-atlas paper."""

from collections.abc import Mapping, Sequence

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume

NEEDED_MAPS = {
    "high_b": ("high_b",),
    "vcdwi": ("vcdwi",),
    "water_fraction": ("water_fraction",),
    "t": ("t",),
    "t_vcdwi": ("t", "vcdwi"),
}
_WHITE_PERCENTILE = 99.99
_HIGHEST_T, _HIGHEST_PRODUCT = 10.0, 5.0


def check_inputs(inputs: Sequence[str]) -> None:
    if not inputs or len(set(inputs)) < len(inputs) or not set(inputs) <= NEEDED_MAPS.keys():
        raise InputError("The lymphoma model's inputs are not valid.", f"Choose from {', '.join(NEEDED_MAPS)}.")


def needs_t_map(inputs: Sequence[str]) -> bool:
    return any("t" in NEEDED_MAPS[name] for name in inputs)


def lymphoma_inputs(maps: Mapping[str, Volume], inputs: Sequence[str]) -> np.ndarray:
    """The paper first scales by the upper quartile, which scaling to a percentile then undoes."""

    def image(name: str) -> np.ndarray:
        return np.fmax(maps[name].array, 0)

    def signal(name: str) -> np.ndarray:
        values = image(name)
        return values / np.float32(max(np.percentile(values.ravel()[::3], _WHITE_PERCENTILE), 1e-20))

    makers = {
        "high_b": lambda: signal("high_b"),
        "vcdwi": lambda: signal("vcdwi"),
        "water_fraction": lambda: image("water_fraction"),
        "t": lambda: image("t") / _HIGHEST_T,
        "t_vcdwi": lambda: image("t") * signal("vcdwi") / _HIGHEST_PRODUCT,
    }
    return np.stack([makers[name]() for name in inputs], dtype=np.float32).clip(0, 1)
