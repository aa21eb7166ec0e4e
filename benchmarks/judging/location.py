"""Robust averages of the first 1, 2, 3, ... launches, all at once.

The last axis of an argument runs over launches, and that of a result over looks.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAD_TO_DEVIATION = 1.4826

# Launches are modelled as Student's t: the heaviest tails that still have a variance.
_TAIL_DEGREES = 3
_REWEIGHTINGS = 8
_TINY_VARIANCE = 1e-24


def look_sizes(values: Floats) -> Floats:
    return np.arange(1.0, values.shape[-1] + 1)


def running_mean(values: Floats) -> Floats:
    return np.cumsum(values, axis=-1) / look_sizes(values)


def running_standard_error(values: Floats) -> Floats:
    """The standard error of the plain mean at each look; zero at the first."""
    variance = np.maximum(running_mean(values**2) - running_mean(values) ** 2, 0)
    return np.sqrt(variance / np.maximum(look_sizes(values) - 1, 1))


def running_trimmed_mean(values: Floats, cut: NDArray[np.int_]) -> Floats:
    """The trimmed mean at each look, which drops that look's `cut` launches from both ends."""
    return _trimmed_by_look(values[..., None, :], cut)


def running_median(values: Floats) -> Floats:
    return running_trimmed_mean(values, cut=np.arange(values.shape[-1]) // 2)


def running_deviation(values: Floats) -> Floats:
    """The standard deviation of the central launches, from their median distance."""
    distances = np.abs(values[..., None, :] - running_median(values)[..., None])
    return _trimmed_by_look(distances, cut=np.arange(values.shape[-1]) // 2) * MAD_TO_DEVIATION


def running_location(values: Floats, variances: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """A centre that discounts far launches, and its standard error.

    `variances` is relative, by look and launch. On normal noise, the centre over its standard
    error follows Student's t with one degree of freedom fewer than there are launches.
    """
    sizes = look_sizes(values)
    seen = np.tri(len(sizes))
    rows = values[..., None, :]
    degrees = np.maximum(sizes - 1, 1)

    centre = running_median(values)
    squares = (rows - centre[..., None]) ** 2
    scale = (np.sqrt(squares / variances) * seen).sum(axis=-1) ** 2 / sizes**2
    for _ in range(_REWEIGHTINGS):
        distances = squares / (scale[..., None] + _TINY_VARIANCE)
        weights = (_TAIL_DEGREES + 1) * seen / (_TAIL_DEGREES * variances + distances)
        total = weights.sum(axis=-1)
        centre = (weights * rows).sum(axis=-1) / total
        squares = (rows - centre[..., None]) ** 2
        scale = (weights * squares).sum(axis=-1) / degrees

    # Weights taken from the data flatter the error. This factor, from simulated normal noise,
    # restores Student's t down to tail chances of 1 in 20,000.
    return centre, np.sqrt(scale / total) * (1.42 - 1 / sizes)


def _trimmed_by_look(rows: Floats, cut: NDArray[np.int_]) -> Floats:
    ranks = np.arange(rows.shape[-1])
    ordered = np.sort(np.where(ranks <= ranks[:, None], rows, np.inf), axis=-1)
    kept = (ranks >= cut[:, None]) & (ranks <= (ranks - cut)[:, None])
    return np.asarray(np.where(kept, ordered, 0).sum(axis=-1) / kept.sum(axis=-1))
