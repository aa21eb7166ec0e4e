"""Series of the same commits, in units of their own noise and with the shared noise set apart."""

import numpy as np

from benchmarks.change_points.matrices import (
    Gaps,
    Matrix,
    long_run_ratio,
    row_levels,
    row_spreads,
    running_sums,
    zero_gaps,
)
from benchmarks.change_points.series import Integers
from benchmarks.change_points.shared_noise import (
    FEWEST_SERIES,
    fit_factors,
    independence,
    robust_scores,
)

# Without a floor, a constant or quantised series would have no scale.
_QUIETEST = 5e-4
# In standard deviations: how far a point may stray, and how far a level may jump.
_SPIKE = 2.0
_JUMP = 6.0
_BATCH = 8
_FEWEST_A_SIDE = 3


class Panel:
    """Each row of `logs` needs at least 10 points."""

    def __init__(self, logs: Matrix) -> None:
        self.logs = logs
        self.present = ~np.isnan(logs)
        gaps = Gaps(self.present)
        closed = gaps.close(logs)
        trend = gaps.running_median(closed)
        units = _noise(closed)
        self.with_shared_noise = zero_gaps(gaps.reopen(_tamed(closed, trend, units)))
        self.total_units = units

        loadings, scores = fit_factors(gaps.reopen(closed - trend))
        self.has_factors = bool(len(scores))
        self.denoised = logs
        self.points = self.with_shared_noise
        if self.has_factors:
            self.denoised = logs - loadings @ scores
            closed = gaps.close(self.denoised)
            units = _noise(closed)
            tamed = _tamed(closed, gaps.running_median(closed), units)
            self.points = zero_gaps(gaps.reopen(tamed))
        self.units = units
        # Shared noise that only wanders shows no factor, so there is always one for all series.
        self._loadings = (
            loadings / units[:, None] if self.has_factors else np.ones_like(units)[:, None]
        )
        self._uncertainty = np.zeros(self._loadings.shape[1], np.float32)
        self._sums, self._counts = running_sums(self.points), running_sums(self.present)

        differences = np.diff(gaps.close(self.points))
        self.votes = independence(np.clip(zero_gaps(gaps.reopen(_padded(differences))), -3, 3))
        self.errors = np.maximum(row_spreads(differences) / 2**0.5, 0.7)
        self._calibrate(gaps)

    def contrasts(self, left: int, right: int) -> tuple[Matrix, Matrix]:
        """At each commit, the z-score of the mean after less the mean before, and its weight."""
        sums, counts = _sides(self._sums, left, right), _sides(self._counts, left, right)
        shifts, weights = _shifts(sums, counts)
        return self._own_part(shifts * np.sqrt(weights) / self.errors[:, None], weights), weights

    def contrast(self, start: int, index: int, stop: int) -> tuple[Matrix, Matrix, Matrix]:
        """One commit's z-scores, with and without what the factors explain, and their weights."""
        sums, counts = (np.diff(a[:, [start, index, stop]]) for a in (self._sums, self._counts))
        shifts, weights = _shifts((sums[:, :1], sums[:, 1:]), (counts[:, :1], counts[:, 1:]))
        scores = shifts * np.sqrt(weights) / self.errors[:, None]
        return scores[:, 0], self._own_part(scores, weights)[:, 0], weights[:, 0]

    def own_points(self, rows: Integers) -> Matrix:
        """The points of these series, less the shared noise that the other series show."""
        others = self.present * (self.votes / self.errors**2)[:, None]
        others[rows] = 0
        if not self.has_factors or len(others) - len(rows) < FEWEST_SERIES / 2:
            return self.points[rows]
        own: Matrix = self.points[rows] - self._loadings[rows] @ robust_scores(
            self.points, self._loadings, others
        )
        return own * self.present[rows]

    def _own_part(self, scores: Matrix, weights: Matrix) -> Matrix:
        if len(scores) < FEWEST_SERIES:
            return scores
        factors, reach = self._factors(scores, weights)
        left = scores - reach * ((self._loadings / self.errors[:, None]) @ factors)
        # The more the factors move, the more an error in a loading matters.
        own: Matrix = left / np.sqrt(1 + self._uncertainty @ factors**2)
        return own

    def _factors(self, scores: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
        # A series with gaps shows less of a shift.
        reach = np.sqrt(weights / np.maximum(weights.max(axis=0), 1e-9))
        loadings = self._loadings / self.errors[:, None]
        votes = reach**2 * self.votes[:, None]
        return robust_scores(scores / np.maximum(reach, 1e-3), loadings, votes), reach

    def _calibrate(self, gaps: Gaps) -> None:
        """Fits the loadings and the standard errors to slow noise, from contrasts of batches."""
        sums, counts = (_sides(a, _BATCH, _BATCH) for a in (self._sums, self._counts))
        shifts, weights = _shifts(
            (sums[0][:, ::2], sums[1][:, ::2]), (counts[0][:, ::2], counts[1][:, ::2])
        )
        scores = shifts * np.sqrt(weights) / self.errors[:, None]
        if len(scores) >= FEWEST_SERIES:
            factors, reach = self._factors(scores, weights)
            loadings = self._loadings / self.errors[:, None]
            left = np.clip(scores - reach * (loadings @ factors), -3, 3)
            overlap = _BATCH / 2
            prior = 1 / np.maximum(0.25 * (loadings**2).mean(axis=0), 1e-9)
            covariance = np.linalg.pinv(factors @ factors.T / overlap + np.diag(prior))
            loadings += left @ factors.T @ covariance / overlap
            self._loadings = loadings * self.errors[:, None]
            self._uncertainty = np.diag(covariance)
            scores = scores - reach * (loadings @ factors)
        ratios = row_spreads(_padded(np.where(weights > 0, scores, np.float32(np.nan)))) ** 2
        logs = np.log(np.maximum(ratios, 0.5), dtype=np.float64)
        # One series says little about its autocorrelation, so it is shrunk towards the others'.
        typical, error = np.median(logs), np.sqrt(12 / gaps.counts)
        logs -= np.clip(logs - typical, -2 * error, 0.7 * error)
        self.errors = self.errors * np.sqrt(long_run_ratio(np.exp(logs))).astype(np.float32)


def _padded(rows: Matrix) -> Matrix:
    return np.concatenate([rows, np.full((len(rows), 1), np.nan, np.float32)], axis=1)


def _noise(closed: Matrix) -> Matrix:
    """Each row's standard deviation, from differences that changes of level barely affect."""
    sizes = np.abs(closed[:, 3:] - closed[:, :-3])
    # The middle half sees nothing of a quantised series that seldom leaves its value.
    robust = np.maximum(row_levels(sizes) / 0.983, 0.5 * row_spreads(sizes) / 2**0.5)
    return np.maximum(robust, _QUIETEST)


def _tamed(closed: Matrix, trend: Matrix, units: Matrix) -> Matrix:
    """The rows in `units`, with spikes and great jumps cut down to size."""
    scale = units[:, None]
    jumps = np.clip(np.diff(trend, prepend=trend[:, :1]) / scale, -_JUMP, _JUMP)
    points = np.cumsum(jumps, axis=1) + np.clip((closed - trend) / scale, -_SPIKE, _SPIKE)
    centred: Matrix = points - row_levels(points)[:, None]
    return centred


def _sides(sums: Matrix, left: int, right: int) -> tuple[Matrix, Matrix]:
    """From running sums, the totals of the columns before each column, and from it on."""
    count = sums.shape[1] - 1
    before, after = sums[:, :-1].copy(), sums[:, -1:] - sums[:, :-1]
    if left < count:
        before[:, left:] -= sums[:, : count - left]
    if right < count:
        after[:, : count - right] = sums[:, right:-1] - sums[:, : count - right]
    return before, after


def _shifts(sums: tuple[Matrix, Matrix], counts: tuple[Matrix, Matrix]) -> tuple[Matrix, Matrix]:
    """Differences of means, and the inverses of their variances in unit noise."""
    before, after = np.maximum(counts[0], 1), np.maximum(counts[1], 1)
    weights = before * after / (before + after)
    weights *= np.minimum(before, after) >= _FEWEST_A_SIDE
    return sums[1] / after - sums[0] / before, weights
