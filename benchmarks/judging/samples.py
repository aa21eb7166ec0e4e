"""Samples on the log scale, where a change is a difference and nothing overflows."""

from collections.abc import Sequence

import numpy as np

from benchmarks.judging.location import Floats

Launches = Sequence[Sequence[float]]


class BadSamples(ValueError):
    """The samples cannot be judged."""


def log_samples(samples: Sequence[float] | Launches) -> Floats:
    values = np.asarray(samples, dtype=np.float64)
    if values.size == 0:
        raise BadSamples("a launch has no samples")
    if not (values.min() > 0 and values.max() < np.inf):
        raise BadSamples("a sample is zero, negative or not finite")
    return np.log(values)


def log_mean(logs: Floats) -> Floats:
    """The logarithm of the plain mean, along the last axis."""
    largest = logs.max(axis=-1)
    return np.asarray(largest + np.log(np.exp(logs - largest[..., None]).mean(axis=-1)))


def middle_mean(values: Floats, cut: float) -> Floats:
    """A trimmed mean along the last axis. Unlike scipy's, a cut of a half gives the median."""
    count = values.shape[-1]
    dropped = min(int(count * cut), (count - 1) // 2)
    return np.asarray(np.sort(values, axis=-1)[..., dropped : count - dropped].mean(axis=-1))
