"""The shapes of lesions, organs and decoys. Each says which points lie inside it, on a scale where its radius is 1."""

from collections.abc import Callable

import numpy as np

REACH = 1.45
"""No shape has a point further than this from its centre."""
_BUMPS = 5


def is_inside(shape: str, points: np.ndarray, roughness: float, seed: int) -> np.ndarray:
    """`points` has a row for each of three axes. One seed is one shape, at any size."""
    rng = np.random.default_rng(seed)
    size = _SHAPES[shape](points, rng) * (1 + roughness * _bumps(points, rng, 1.5, 5))
    return (size < 1) & (_length(points) < REACH)


def _bumps(points: np.ndarray, rng: np.random.Generator, lowest: float, highest: float) -> np.ndarray:
    """A smooth field with an SD of 1, between two angular frequencies."""
    directions = rng.standard_normal((_BUMPS, 3), np.float32)
    directions *= rng.uniform(lowest, highest, (_BUMPS, 1)) / np.linalg.norm(directions, axis=1, keepdims=True)
    phases = rng.random((_BUMPS, 1), np.float32) * np.float32(2 * np.pi)
    return np.sin(directions @ points + phases).sum(axis=0) * np.float32(np.sqrt(2 / _BUMPS))


def _length(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", points, points))


def _oval(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _length(points)


def _bent(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bean or a crescent; with one long radius, a winding thread."""
    bend, turns = rng.uniform(0.2, 0.6), rng.uniform(1.5, 4)
    first, second, third = points
    return np.sqrt(first**2 + (second + bend * np.cos(turns * first) - bend / 2) ** 2 + third**2)


def _lobed(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centres = rng.normal(0, 0.36, (rng.integers(2, 7), 3, 1)).astype(np.float32)
    centres[0] = 0
    return np.min([_length(points - centre) / np.float32(rng.uniform(0.5, 0.85)) for centre in centres], axis=0)


def _patchy(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Solid in the middle, and breaking up towards its edge, as infiltration does."""
    return _length(points) * (1 + np.float32(rng.uniform(0.2, 0.45)) * _bumps(points, rng, 4, 11))


def _cut(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With flat faces, as where a neighbour presses on it."""
    normals = rng.standard_normal((rng.integers(1, 4), 3), np.float32)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) * rng.uniform(0.3, 0.7, (len(normals), 1))
    return np.maximum(_length(points) / 1.15, (normals @ points).max(axis=0))


def _ring(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.hypot(np.hypot(points[1], points[2]) - 0.75, points[0]) / 0.5


def _star(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spikes = rng.standard_normal((9, 3), np.float32)
    length = _length(points) + 1e-6
    nearness = ((spikes / np.linalg.norm(spikes, axis=1, keepdims=True)) @ points).max(axis=0) / length
    return length / (0.65 + 0.8 * nearness.clip(0, 1) ** 12)


def _box(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.abs(points).max(axis=0) / 0.8


TRAINED_SHAPES = ("oval", "bent", "lobed", "patchy", "cut")
UNFORESEEN_SHAPES = ("ring", "star", "box")
"""Never trained on, so that scoring on them shows whether a network has only learned the others by heart."""
_SHAPES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "oval": _oval,
    "bent": _bent,
    "lobed": _lobed,
    "patchy": _patchy,
    "cut": _cut,
    "ring": _ring,
    "star": _star,
    "box": _box,
}
