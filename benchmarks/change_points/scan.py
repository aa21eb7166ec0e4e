"""Proposes commits at which several series may have moved, by a mixture likelihood ratio."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from benchmarks.change_points.matrices import Matrix
from benchmarks.change_points.panel import Panel
from benchmarks.change_points.series import Floats, Integers

# Commits before and after. The short sides see a change that is soon reverted.
_WINDOWS = ((64, 64), (20, 20), (48, 9), (9, 48))
# The shares of the series that a commit may move.
_SHARES = (0.004, 0.025, 0.12, 0.6)
# The prior variance of a change, in units of the noise's variance.
_SIZE = 1.5
# The prior odds that a series has a change of its own at a given commit.
_OWN = 1e-3
# In log likelihood ratio. Bursts of noise fake a short level, so it needs more.
_PROPOSE = 7.0
_BREVITY = 30.0
_APART = 4
_MOST = 16


@dataclass(frozen=True)
class Candidate:
    """The series at `rows` may have moved at `index`, by these signed weights."""

    index: int
    # The commits that were compared.
    start: int
    stop: int
    evidence: float
    share: float
    rows: Integers
    weights: Floats


def propose(panel: Panel) -> list[Candidate]:
    """The candidates, strongest first."""
    found = [each for left, right in _WINDOWS for each in _scan(panel, left, right)]
    return sorted(found, key=lambda each: -each.evidence)


def log_bayes_factors(scores: Matrix, weights: Matrix) -> Matrix:
    """For a change of about one standard deviation either way, against none."""
    spread = 1 + _SIZE * weights
    factors: Matrix = 0.5 * (scores**2 * (1 - 1 / spread) - np.log(spread))
    return factors


def pooled_evidence(factors: Matrix, votes: Matrix) -> float:
    """The log likelihood ratio of the likeliest share, from each series' log Bayes factor."""
    ratios = 1 / (np.exp(-np.clip(factors, -30, 30)) + _OWN)
    return float(_mixtures(ratios[:, None], votes)[1].max())


def _mixtures(ratios: Matrix, votes: Matrix) -> tuple[list[float], Matrix]:
    shares = [share for share in _SHARES if share * len(ratios) >= 1]
    return shares, np.array([votes @ np.log(1 - p + p * ratios) for p in shares])


def _scan(panel: Panel, left: int, right: int) -> list[Candidate]:
    scores, weights = panel.contrasts(left, right)
    ratios = _likelihood_ratios(log_bayes_factors(scores, weights), left, right)
    np.copyto(ratios, 1, where=weights == 0)
    shares, mixtures = _mixtures(ratios, panel.votes)
    evidence = mixtures.max(axis=0)
    at = np.arange(len(evidence))
    shorter = np.minimum(np.minimum(at + 1, len(at) - at), min(left, right))
    strong = evidence >= _PROPOSE + _BREVITY / shorter
    if not strong.any():
        return []
    peaks = np.flatnonzero(
        strong & (evidence == ndimage.maximum_filter1d(evidence, 2 * _APART + 1))
    )
    candidates = []
    for index in peaks[np.argsort(-evidence[peaks])[:_MOST]].tolist():
        share = shares[mixtures[:, index].argmax()]
        # Choosing the series that fit this very commit best would make it seem surer than it is.
        nearby = ratios[:, max(index - 2, 0) : index + 3].max(axis=1)
        odds = share / (1 - share) * nearby
        rows = np.flatnonzero(odds > 1)
        chances = odds[rows] / (1 + odds[rows]) * panel.votes[rows]
        pull = chances * np.clip(scores[rows, index], -4, 4) / panel.errors[rows, 0]
        if len(rows) > 1:
            start, stop = max(index - left, 0), min(index + right, len(evidence))
            candidates.append(
                Candidate(
                    index, start, stop, float(evidence[index]), share, rows, pull.astype(np.float64)
                )
            )
    return candidates


def _likelihood_ratios(factors: Matrix, left: int, right: int) -> Matrix:
    """For a change at each commit, against none or a change of the series' own near by.

    This bounds what one series can add, and leaves nothing of a large change at other commits.
    """
    rivals = ndimage.maximum_filter1d(factors, left + right - 1, origin=(left - right) // 2)
    np.maximum(rivals, 0, out=rivals)
    # Clipped, because arithmetic on subnormal numbers is slow.
    here, nothing = np.exp(np.maximum(factors - rivals, -30)), np.exp(-np.minimum(rivals, 30))
    ratios: Matrix = here / (nothing + _OWN)
    # The ratios average 1 if the odds are right, so more than that means that changes are common.
    usual = np.sort(ratios.mean(axis=0))[: ratios.shape[1] * 9 // 10].mean()
    return here / (nothing + _OWN * usual) if usual > 1 else ratios
