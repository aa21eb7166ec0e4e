"""Series of the same commits, in units of their own noise and with the shared noise set apart."""

import numpy as np

from benchmarks.change_points.contrasts import Contrasts
from benchmarks.change_points.lone_steps import find_lone_steps
from benchmarks.change_points.matrices import (
    Gaps,
    Matrix,
    long_run_ratio,
    row_levels,
    row_spreads,
    zero_gaps,
)
from benchmarks.change_points.series import Integers
from benchmarks.change_points.shared_noise import (
    FEWEST_SERIES,
    explained,
    fit_factors,
    independence,
    offset_of_the_unmoved,
    robust_scores,
)

# Without a floor, a constant or quantised series would have no scale.
_QUIETEST = 5e-4
# In standard deviations: how far a point may stray, and how far a level may jump.
_SPIKE = 2.0
_JUMP = 25.0
# Commits a side in the contrasts that measure slow noise, and between two such contrasts.
_BATCH = 8
_STRIDE = 2


class Panel:
    """Each row of `logs` needs at least 10 points.

    `points` are without spikes, lone steps and the quick part of the shared noise, and 0 in gaps.
    What is left of the shared noise is slow, and is taken out of each contrast instead.
    """

    def __init__(self, logs: Matrix) -> None:
        self.logs = self.denoised = logs
        self.present = ~np.isnan(logs)
        gaps = Gaps(self.present)
        residuals, whole, whole_units = _standardise(logs, gaps)
        loadings, scores = fit_factors(residuals)
        self.has_factors = bool(len(scores))
        del residuals
        points, self.units = whole, whole_units
        # Shared noise that only wanders shows no factor, so there is always one for all series.
        self._loadings: Matrix = np.ones((len(logs), 1), np.float32)
        if self.has_factors:
            self.denoised = logs - explained(loadings, scores)
            points, self.units = _standardise(self.denoised, gaps)[1:]
            self._loadings = loadings / self.units[:, None]

        # What a contrast's z-score is divided by. Calibration adds the autocorrelation.
        self.errors = np.maximum(row_spreads(np.diff(gaps.close(points))) / 2**0.5, 0.7)[:, None]
        self.votes, self.lone_steps = _survey(self._less_factors(points / self.errors), gaps)
        offsets = np.cumsum(self.lone_steps, axis=1) * self.errors
        self.points = self._centred(points - offsets)
        self.with_shared_noise = self.points
        if self.has_factors:
            offsets *= (self.units / whole_units)[:, None]
            self.with_shared_noise = self._centred(whole - offsets)

        del whole, points, offsets

        self._contrasts = Contrasts(self.points, self.present)
        self._has_reference = len(logs) >= FEWEST_SERIES
        self._uncertainty = np.zeros(self._loadings.shape[1], np.float32)
        self._factor_variance = 1.0
        self._calibrate(gaps.counts, scores)

    def contrasts(self, left: int, right: int) -> tuple[Matrix, Matrix]:
        """Each commit's z-scores, less the shared noise, and their weights."""
        scores, weights = self._contrasts.sliding(left, right)
        scores /= self.errors
        if self._has_reference:
            factors, reach = self._factors(scores, weights)
            scores -= reach * explained(self._loadings / self.errors, factors)
            # The more the factors move, the more an error in a loading matters.
            scores /= np.sqrt(1 + self._uncertainty @ factors**2)
        return scores, weights

    def contrast(self, start: int, index: int, stop: int) -> tuple[Matrix, Matrix, Matrix]:
        """One commit's z-scores, their weights, and the logarithm that slow shared noise adds."""
        scores, weights = self._contrasts.between(*np.array([[start], [index], [stop]]))
        scores /= self.errors
        shared = np.zeros_like(scores)
        if self._has_reference:
            factors, reach = self._factors(scores, weights)
            loadings = reach * self._loadings / self.errors
            factors[-1] += offset_of_the_unmoved(
                (scores - loadings @ factors)[:, 0],
                loadings[:, -1],
                float(factors[-1, 0]),
                self._factor_variance,
            )
            shared = loadings @ factors
            # A machine's brief bad spell does not hit each series just as its usual noise does.
            slack = shared * 2 / max(min(index - start, stop - index), 1)
            scores = (scores - shared) / np.sqrt(1 + self._uncertainty @ factors**2 + slack**2)
        shared *= self.units[:, None] * self.errors / np.sqrt(np.maximum(weights, 1e-9))
        return scores[:, 0], weights[:, 0], shared[:, 0]

    def own_points(self, rows: Integers) -> Matrix:
        """The points of these series, less the shared noise that the other series show."""
        if len(self.points) - len(rows) < FEWEST_SERIES / 2 or not self._has_reference:
            return self.points[rows]
        # A few hundred series measure the factors well enough.
        others = np.delete(np.arange(len(self.points)), rows)
        others = others[:: 1 + len(others) // 500]
        errors = self.errors[others]
        factors = robust_scores(
            self.points[others] / errors,
            self._loadings[others] / errors,
            self.present[others] * self.votes[others, None],
        )
        own = self.points[rows] - explained(self._loadings[rows], factors)
        return np.where(self.present[rows], own, np.float32(0))

    def _less_factors(self, points: Matrix) -> Matrix:
        """A rough removal of slow shared noise. It fits differences, which steps do not upset."""
        if not self.has_factors:
            return points
        loadings, moves = self._loadings / self.errors, np.diff(points, prepend=points[:, :1]) / 2
        scores = robust_scores(zero_gaps(moves), loadings, np.isfinite(moves).astype(np.float32))
        return points - explained(loadings, 2 * np.cumsum(scores, axis=1))

    def _centred(self, points: Matrix) -> Matrix:
        points = zero_gaps(points)
        means = points.sum(axis=1) / self.present.sum(axis=1, dtype=np.float32)
        centred: Matrix = (points - means[:, None]) * self.present
        return centred

    def _factors(self, scores: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
        """The factors' contrasts, and how much of them each series shows, given its gaps."""
        reach = np.sqrt(weights / np.maximum(weights.max(axis=0), 1e-9))
        votes = reach**2 * self.votes[:, None]
        loadings = self._loadings / self.errors
        return robust_scores(scores / np.maximum(reach, 1e-3), loadings, votes), reach

    def _calibrate(self, counts: Integers, quick: Matrix) -> None:
        """Fits the loadings and the standard errors to slow noise, given the quick scores."""
        scores, weights = self._contrasts.sliding(_BATCH, _BATCH, _STRIDE)
        scores /= self.errors
        if self._has_reference:
            factors, reach = self._factors(scores, weights)
            loadings = self._loadings / self.errors
            left = np.clip(scores - reach * explained(loadings, factors), -3, 3)
            # A ridge regression, in which overlapping contrasts count as one.
            overlap = _BATCH / _STRIDE
            prior = 1 / np.maximum(0.25 * (loadings**2).mean(axis=0), 1e-9)
            if self.has_factors:
                prior += (quick**2).sum(axis=1)
            precision = factors @ factors.T / overlap + np.diag(prior)
            covariance = np.linalg.inv(precision.astype(np.float64)).astype(np.float32)
            loadings += left @ factors.T @ covariance / overlap
            self._loadings = loadings * self.errors
            self._uncertainty = np.diag(covariance)
            self._factor_variance = 2 * float(row_spreads(factors[-1:])[0]) ** 2 + 1e-9
            scores -= reach * explained(loadings, factors)
        ratios = row_spreads(np.where(weights > 0, scores, np.float32(np.nan))) ** 2
        logs = np.log(np.maximum(ratios, 0.5), dtype=np.float64)
        # One series says little about its autocorrelation, so it is shrunk towards the others'.
        typical, error = np.median(logs), np.sqrt(12 / counts)
        logs -= np.clip(logs - typical, -2 * error, error)
        self.errors *= np.sqrt(long_run_ratio(np.exp(logs)))[:, None]


def _survey(own: Matrix, gaps: Gaps) -> tuple[Matrix, Matrix]:
    """The series' votes and lone steps."""
    # Three commits apart, differences also show the slower noise that duplicates share.
    closed = gaps.close(own)
    differences = zero_gaps(gaps.reopen(closed - np.roll(closed, 3, axis=1)))
    votes = independence(np.clip(differences, -3, 3, out=differences)[:, 3:])
    return votes, find_lone_steps(zero_gaps(own), gaps.present, votes)


def _standardise(logs: Matrix, gaps: Gaps) -> tuple[Matrix, Matrix, Matrix]:
    """The residuals around a running median, the points in units of noise, and those units."""
    closed = gaps.close(logs)
    trend = gaps.running_median(closed)
    residuals = closed - trend
    # Changes of level barely affect differences.
    sizes = np.abs(closed[:, 3:] - closed[:, :-3])
    # The middle half sees nothing of a quantised series that seldom leaves its value.
    units = np.maximum(row_levels(sizes) / 0.983, 0.5 * row_spreads(sizes) / 2**0.5)
    units = np.maximum(units, _QUIETEST)
    jumps = np.clip(np.diff(trend, prepend=trend[:, :1]) / units[:, None], -_JUMP, _JUMP)
    points = np.cumsum(jumps, axis=1) + np.clip(residuals / units[:, None], -_SPIKE, _SPIKE)
    return gaps.reopen(residuals), gaps.reopen(points), units
