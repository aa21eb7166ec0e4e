"""Large steps that few other series share. Left in, they would hide a series' faint changes."""

import numpy as np
from scipy import ndimage, special

from benchmarks.change_points.contrasts import Contrasts
from benchmarks.change_points.matrices import Mask, Matrix, row_levels

_WINDOW = 10
# In standard errors.
_LARGE = 4.7
# Commits a side from which a step's size is taken.
_CONTEXT = 32
# More steps at one commit than has this probability are no coincidence.
_CHANCE = 1e-4


def find_lone_steps(points: Matrix, present: Mask, votes: Matrix) -> Matrix:
    """Each step's size at its first commit, and 0 elsewhere."""
    contrasts, count = Contrasts(points, present), points.shape[1]
    sizes = np.abs(contrasts.sliding(_WINDOW, _WINDOW)[0])
    steps = np.zeros_like(points)
    # The divisor is the mean of the middle half of the absolute values of standard Gaussian noise.
    limits = _LARGE * np.maximum(row_levels(sizes[:, ::2]) / 0.695, 0.9)
    large = (sizes > limits[:, None]) & present
    rows = np.flatnonzero(large.any(axis=1))
    if not len(rows):
        return steps
    peaks = large[rows] & (sizes[rows] == ndimage.maximum_filter1d(sizes[rows], _WINDOW + 3))
    numbers, at = np.nonzero(peaks)
    rows = rows[numbers]
    lone = ~_crowded(np.bincount(at, votes[rows], count).astype(np.float32))[at]
    first, last = np.diff(rows, prepend=-1) > 0, np.diff(rows, append=len(points)) > 0
    starts = np.maximum(np.where(first, 0, np.roll(at, 1)), at - _CONTEXT)
    stops = np.minimum(np.where(last, count, np.roll(at, -1)), at + _CONTEXT)
    steps[rows, at] = contrasts.shifts(rows, [starts, at, stops]) * lone
    return steps


def _crowded(counts: Matrix) -> Mask:
    """The commits near which more steps lie than a Poisson process would put there."""
    nearby = np.convolve(counts, np.ones(3), "same")
    rate = np.minimum(nearby, np.sort(nearby)[len(nearby) * 19 // 20] + 1).mean()
    crowded = (nearby > 1.5) & (special.gammainc(np.maximum(nearby, 1), rate) < _CHANCE)
    return np.convolve(crowded, np.ones(5), "same") > 0
