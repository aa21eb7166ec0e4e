"""Contrasts: the mean after a commit less the mean before it, for many series at once."""

import numpy as np

from benchmarks.change_points.matrices import Mask, Matrix
from benchmarks.change_points.series import Integers

_FEWEST_A_SIDE = 3


class Contrasts:
    """Each method gives z-scores for noise of 1, and the inverse variances of the differences.

    The points must be 0 where they are not present.
    """

    def __init__(self, points: Matrix, present: Mask) -> None:
        self._sums = _running_sums(points)
        # Without gaps, one row of counts serves all series.
        self._counts = _running_sums(present[:1] if present.all() else present)

    def sliding(self, left: int, right: int, stride: int = 1) -> tuple[Matrix, Matrix]:
        """At every commit, between `left` commits before it and `right` from it on."""
        count = self._sums.shape[1] - 1
        at = np.arange(0, count, stride)
        return self.between(np.maximum(at - left, 0), at, np.minimum(at + right, count))

    def between(self, starts: Integers, at: Integers, stops: Integers) -> tuple[Matrix, Matrix]:
        sums, counts = (
            [totals.take(edge, axis=1) for edge in (starts, at, stops)]
            for totals in (self._sums, self._counts)
        )
        shifts, weights = _shifts(sums, counts)
        return shifts * np.sqrt(weights), weights

    def shifts(self, rows: Integers, edges: list[Integers]) -> Matrix:
        """Plain differences of means, each in its own row and with its own start, cut and stop."""
        counts = np.broadcast_to(self._counts, self._sums.shape)
        sums = [self._sums[rows, edge] for edge in edges]
        return _shifts(sums, [counts[rows, edge] for edge in edges])[0]


def _running_sums(rows: Matrix | Mask) -> Matrix:
    sums = np.zeros((len(rows), rows.shape[1] + 1), np.float32)
    np.cumsum(rows, axis=1, out=sums[:, 1:])
    return sums


def _shifts(sums: list[Matrix], counts: list[Matrix]) -> tuple[Matrix, Matrix]:
    before, after = np.maximum(counts[1] - counts[0], 1), np.maximum(counts[2] - counts[1], 1)
    weights = before * after / (before + after)
    weights *= np.minimum(before, after) >= _FEWEST_A_SIDE
    return (sums[2] - sums[1]) / after - (sums[1] - sums[0]) / before, weights
