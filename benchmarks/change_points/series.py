"""A series as the detectors see it: the logarithms of its values, without the gaps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Values = Sequence[float | None] | NDArray[np.number]


def without_gaps(values: Values) -> tuple[Floats, Integers]:
    """The finite values above zero, and their indices."""
    numbers = np.asarray(values, dtype=np.float64)
    indices = np.flatnonzero(np.isfinite(numbers) & (numbers > 0))
    return numbers[indices], indices


def level(values: Floats) -> float:
    """The mean of the middle half. Unlike a median, it does not jump between two modes."""
    cut = (len(values) + 1) // 4
    middle = np.sort(values)[cut : len(values) - cut]
    return float(middle[0] + ((middle - middle[0]) / len(middle)).sum())


def scatter(logs: Floats, lag: int = 1) -> float:
    """A robust standard deviation from differences of points, which change points barely affect."""
    # The divisor is the mean of the middle half of those distances in standard Gaussian noise.
    return level(np.abs(logs[lag:] - logs[:-lag])) / 0.983


def despiked(logs: Floats, limit: float) -> Floats:
    """Each point, pulled to within `limit` of the median of the seven around it."""
    padded = np.concatenate([logs[3:0:-1], logs, logs[-2:-5:-1]])
    medians: Floats = np.sort(padded[np.arange(len(logs))[:, None] + np.arange(7)])[:, 3]
    return np.clip(logs, medians - limit, medians + limit)


def inflation(residuals: Floats, levels: int = 0) -> float:
    """How many of these points are worth one independent point, after fitting so many levels."""
    centred = residuals - residuals.mean()
    power = float(centred @ centred)
    if power == 0:
        return 1.0
    # A few points show correlation by chance, so theirs is shrunk.
    scale = len(residuals) / (len(residuals) + 20) / power
    first, *later = (scale * float(centred[lag:] @ centred[:-lag]) for lag in range(1, 5))
    # Each fitted level absorbs some of the correlation, and more of a strong one.
    absorbed = 15 * max(first, 0) * levels / max(len(residuals), 100)
    corrected = min(first + absorbed, 0.9)
    return max(1.0, (1 + corrected) / (1 - corrected), 1 + 1.6 * first + sum(later))
