"""Voxel-wise statistics of a cohort, taken one image at a time, so that memory does not grow with the cohort."""

import numpy as np


class Moments:
    """Welford's running mean and sum of squares. NaN does not count."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = np.zeros(shape, np.uint16)
        self._mean, self.squares = np.zeros((2, *shape), np.float32)

    def add(self, values: np.ndarray) -> np.ndarray:
        """Returns how far the values lay from the earlier mean."""
        counts = np.isfinite(values)
        self.count += counts
        deviation = np.where(counts, values - self._mean, 0)
        step = deviation / np.maximum(self.count, 1)
        self._mean += step
        self.squares += deviation * (deviation - step)
        return deviation

    def without(self, values: np.ndarray) -> "Moments":
        """As if these values had not been added."""
        counts, rest = np.isfinite(values), Moments((0,))
        deviation = np.where(counts, values - self._mean, 0)
        rest.count = self.count - counts
        step = deviation / np.maximum(rest.count, 1)
        rest._mean, rest.squares = self._mean - step, (self.squares - deviation * (deviation + step)).clip(min=0)
        return rest

    @property
    def mean(self) -> np.ndarray:
        return np.where(self.count > 0, self._mean, np.float32(np.nan))

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(self.squares / np.where(self.count > 1, self.count - np.float32(1), np.float32(np.nan)))

    @property
    def cv_percent(self) -> np.ndarray:
        return 100 * self.sd / np.where(self._mean > 0, self._mean, np.float32(np.nan))


class Correlation:
    """Pearson's r between each voxel and one number a person, such as age."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._voxels, self._numbers, self._products = Moments(shape), Moments(shape), np.zeros(shape, np.float32)

    def add(self, values: np.ndarray, number: float) -> None:
        deviations = self._voxels.add(values) * self._numbers.add(values * 0 + np.float32(number))
        self._products += deviations * (1 - np.float32(1) / np.maximum(self.count, 1))

    @property
    def count(self) -> np.ndarray:
        return self._voxels.count

    @property
    def r(self) -> np.ndarray:
        scale = np.sqrt(self._voxels.squares) * np.sqrt(self._numbers.squares)
        return (self._products / np.where((scale > 0) & (self.count > 2), scale, np.float32(np.nan))).clip(-1, 1)
