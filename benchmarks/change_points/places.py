"""Where the weighted mean of several series changed level."""

from dataclasses import dataclass

import numpy as np

from benchmarks.change_points.detection import find_change_points
from benchmarks.change_points.matrices import Mask, Matrix
from benchmarks.change_points.ramps import is_ramp
from benchmarks.change_points.series import Floats, inflation

# No more commits than this on either side have a say in an event.
CONTEXT = 64
# In standard errors.
_CLEAR = 7.0
# So many points a side must show this share of a change, or it is gradual.
_LOCAL = 10
_SUDDEN = 0.7
# The widest 95% range of a change point, in points.
_WIDEST = 7


@dataclass(frozen=True)
class Place:
    """A change point's index and range, and the stretch around it that has no other."""

    index: int
    earliest: int
    latest: int
    start: int
    stop: int
    rises: bool


def pool(points: Matrix, present: Mask, weights: Floats) -> Floats:
    """The weighted mean at each commit, or NaN where too few of the series have a point."""
    totals = np.abs(weights) @ present
    enough = totals > 0.25 * np.sort(totals)[len(totals) * 9 // 10]
    return np.where(enough, weights @ points / np.maximum(totals, 1e-9), np.nan)


def find_places(pooled: Floats) -> list[Place]:
    """By the single-series detector, which knows drift, bursts and wandering from a change."""
    found = find_change_points(np.exp(0.01 * pooled), smallest=0)
    edges = [0, *(each.index for each in found), len(pooled)]
    places = []
    for each, previous, following in zip(found, edges, edges[2:], strict=False):
        start, stop = max(previous, each.index - CONTEXT), min(following, each.index + CONTEXT)
        old, new = _points(pooled[start : each.index]), _points(pooled[each.index : stop])
        # Pooling makes a ramp so clear that the detector can cut it into stairs.
        if not is_ramp(np.concatenate([old, new]), len(old)):
            rises = each.change > 0
            places.append(Place(each.index, each.earliest, each.latest, start, stop, rises))
    return places


def fit_rise(pooled: Floats, start: int, stop: int) -> Place | None:
    """The least squares place of a single rise, if it is clear and sudden."""
    indices = start + np.flatnonzero(~np.isnan(pooled[start:stop]))
    points, count = pooled[indices], len(indices)
    if count < 2 * _LOCAL:
        return None
    lengths = np.arange(1, count)
    scores = np.cumsum(points.mean() - points)[:-1] / np.sqrt(lengths * (count - lengths) / count)
    cut = int(scores.argmax()) + 1
    old, new = points[:cut], points[cut:]
    fits = np.maximum(scores, 0) ** 2 / _long_run_variance([old, new])
    local = new[:_LOCAL].mean() - old[-_LOCAL:].mean()
    if (
        min(cut, count - cut) < _LOCAL // 2
        or fits.max() < _CLEAR**2
        or local < _SUDDEN * (new.mean() - old.mean())
    ):
        return None
    chances = np.exp((fits - fits.max()) / 2).cumsum()
    first, middle, last = 1 + np.searchsorted(chances, chances[-1] * np.array([0.02, 0.5, 0.98]))
    if last - first > _WIDEST:
        return None
    index, earliest, latest = indices[[middle, first, last]].tolist()
    return Place(index, earliest, latest, start, stop, rises=True)


def clear_places(pooled: Floats, places: list[Place], shortest: int) -> list[Place]:
    """The places between levels that differ clearly and have at least `shortest` points."""
    levels = [_points(part) for part in np.split(pooled, [place.index for place in places])]
    variance = _long_run_variance(levels)
    return [
        place
        for place, old, new in zip(places, levels, levels[1:], strict=False)
        if min(len(old), len(new)) >= shortest
        and (new.mean() - old.mean()) ** 2 >= _CLEAR**2 * variance * (1 / len(old) + 1 / len(new))
    ]


def _long_run_variance(levels: list[Floats]) -> float:
    residuals = np.concatenate([points - points.mean() for points in levels])
    return max(float(residuals.var()) * inflation(residuals, len(levels)), 1e-12)


def _points(pooled: Floats) -> Floats:
    return pooled[~np.isnan(pooled)]
