"""A quick, generous first cut of a series into levels, by least squares."""

import numpy as np

from benchmarks.change_points.series import Floats

SHORTEST_LEVEL = 4
_WINDOWS = np.array([4, 8, 16, 32, 64, 128])[:, None]
# In standard errors, and in variances that a cut must explain.
_PEAK = 2.5
_PENALTY = 12.0


def propose_cuts(scores: Floats) -> list[int]:
    """Where levels may start, in a series without spikes whose noise is about 1."""
    sums = np.concatenate([[0.0], np.cumsum(scores - scores[0])])
    edges = np.array([0, *_peaks(sums), len(scores)])
    totals = sums[edges]
    gains, previous = np.zeros(len(edges)), [0] * len(edges)
    starts = np.searchsorted(edges, edges - SHORTEST_LEVEL, side="right").tolist()
    for end in range(1, len(edges)):
        stop = starts[end]
        options = gains[:stop] + (totals[end] - totals[:stop]) ** 2 / (edges[end] - edges[:stop])
        previous[end] = int(options.argmax())
        gains[end] = options[previous[end]] - _PENALTY
    cuts, end = [], previous[-1]
    while end:
        cuts.append(int(edges[end]))
        end = previous[end]
    return cuts[::-1]


def _peaks(sums: Floats) -> list[int]:
    """Where the means to the left and right differ most, for windows of several widths."""
    count = len(sums) - 1
    at = np.arange(SHORTEST_LEVEL, count - SHORTEST_LEVEL + 1)
    left, right = np.minimum(_WINDOWS, at), np.minimum(_WINDOWS, count - at)
    shift = (sums[at + right] - sums[at]) / right - (sums[at] - sums[at - left]) / left
    strength = shift**2 * (left * right / (left + right))
    peak = strength > _PEAK**2
    for distance in range(1, SHORTEST_LEVEL):
        peak[:, distance:] &= strength[:, distance:] > strength[:, :-distance]
        peak[:, :-distance] &= strength[:, :-distance] >= strength[:, distance:]
    return [int(index) for index in at[peak.any(axis=0)]]
