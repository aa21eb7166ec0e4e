"""Chooses the points that are drawn of a long series, and the middle of its noise band."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

BUCKETS = 250
_LEVEL_POINTS = 9


def thin(
    values: NDArray[np.float64], kept: Collection[int] = (), most_buckets: int = BUCKETS
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The indices to draw, and the level at each.

    Each bucket keeps its lowest and its highest point, so no spike is lost and a change point shows
    within its bucket. The indices in `kept` stay too, with the points before them.
    """
    count = len(values)
    if count <= 2 * BUCKETS:
        padded = np.pad(values, _LEVEL_POINTS // 2, "reflect") if count else values
        return np.arange(count), _middles(
            padded[np.arange(count)[:, None] + np.arange(_LEVEL_POINTS)]
        )
    size = -(-count // most_buckets)
    buckets = np.pad(values, (0, -count % size), "edge").reshape(-1, size)
    starts = np.arange(len(buckets)) * size
    extra = np.array([0, count - 1, *kept, *(index - 1 for index in kept)])
    chosen = np.concatenate(
        [starts + buckets.argmin(axis=1), starts + buckets.argmax(axis=1), extra]
    )
    indices = np.unique(chosen.clip(0, count - 1))
    reach = max(1, size // _LEVEL_POINTS) * (np.arange(_LEVEL_POINTS) - _LEVEL_POINTS // 2)
    return indices, _middles(values[(indices[:, None] + reach).clip(0, count - 1)])


def _middles(windows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sort(windows, axis=1)[:, _LEVEL_POINTS // 2]
