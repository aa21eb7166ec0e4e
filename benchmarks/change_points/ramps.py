"""Tells a change point from a gradual move, for which no single commit is to blame."""

import numpy as np

from benchmarks.change_points.series import Floats

_REACH = 150
_LENGTHS = np.array([2, 4, 6, 9, 13, 18, 24, 32, 42, 56, 80, 120])
_LEAD, _TRAIL = (grid.reshape(-1, 1) for grid in np.meshgrid(_LENGTHS, _LENGTHS))
_WIDTHS = (_LEAD + _TRAIL).ravel()
# Each row climbs from 0 to 1 across the middle, with its own start and end.
_RAMPS = np.clip((np.arange(-_REACH, _REACH) + 0.5 + _LEAD) / (_LEAD + _TRAIL), 0, 1)
# In log likelihood. A change point has to beat a long ramp; a short ramp has to beat it.
_HANDICAPS = np.interp(_WIDTHS, [4, 16, 48], [8.0, 3.0, -1.5])


def is_ramp(scores: Floats, index: int) -> bool:
    """Whether a ramp fits as well as a change point at `index`. The scores have no spikes."""
    first = max(index - _REACH, 0)
    points, index = scores[first : index + _REACH], index - first
    points = points - points.mean()
    residuals = np.concatenate([side - side.mean() for side in (points[:index], points[index:])])
    ramps = _RAMPS[:, _REACH - index : _REACH - index + len(points)]
    spreads = np.einsum("ij,ij->i", ramps, ramps) - ramps.sum(axis=1) ** 2 / len(points)
    ramp_errors = points @ points - np.einsum("ij,j->i", ramps, points) ** 2 / spreads
    step_error = residuals @ residuals
    variance = min(step_error, ramp_errors.min()) / (len(points) - 2)
    return bool((ramp_errors + 2 * variance * _HANDICAPS).min() < step_error)
