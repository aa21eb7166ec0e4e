"""Finds the commits at which several series moved together; see docs/change-points.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.matrices import Mask, Matrix, row_levels, running_sums
from benchmarks.change_points.panel import Panel
from benchmarks.change_points.scan import log_bayes_factors, propose
from benchmarks.change_points.series import Floats, Integers, inflation

_FEWEST_POINTS = 12
_FEWEST_COMMITS = 20
# A long history is taken in overlapping blocks of commits.
_BLOCK = 512
_MARGIN = 80
# No more commits than this on either side have a say in a series' part in an event.
_CONTEXT = 64
_NEAR = 3
# A series' own find of a faint change can be this far beyond the event's range.
_SAME_EVENT = 8
# In log likelihood: how much better another commit may fit a member's change.
_ELSEWHERE = 7.0
# In standard errors: a change of most series, which only its size tells from shared noise.
_COMMON = 7.0
_MOST_TRIALS = 24


@dataclass(frozen=True)
class _Place:
    """Where a pooled series changed, and the stretch around it in which it did not."""

    index: int
    earliest: int
    latest: int
    start: int
    stop: int


@dataclass(frozen=True)
class _Event:
    place: _Place
    rows: Integers
    # Logarithms.
    before: Matrix
    after: Matrix


def find_shared_change_points(values: Floats) -> list[list[DetectedChangePoint]]:
    """For each row of series by commits, the shared change points in which it takes part.

    The members of an event have the same place and their own levels, however little they differ.
    Values not above zero are gaps.
    """
    found: list[list[DetectedChangePoint]] = [[] for _ in values]
    if len(values) < 2:
        return found
    # A commit that no series measured says nothing, and would only shorten the windows.
    measured = np.flatnonzero(_usable(values).any(axis=0))
    last = -_NEAR - 1
    for start, stop, owned in _blocks(len(measured)):
        columns = measured[start:stop]
        rows, origins, logs = _logarithms(values[:, columns])
        if len(rows) < 2 or len(columns) < _FEWEST_COMMITS:
            continue
        for event in sorted(_events(Panel(logs)), key=lambda each: each.place.index):
            place = event.place
            if start + place.index not in owned or start + place.index <= last + _NEAR:
                continue
            last = start + place.index
            index, earliest, latest = columns[[place.index, place.earliest, place.latest]].tolist()
            levels = np.exp(np.clip(origins[event.rows] + [event.before, event.after], -744, 709))
            for row, before, after in zip(rows[event.rows], *levels.tolist(), strict=True):
                found[row].append(DetectedChangePoint(index, earliest, latest, before, after))
    return found


def combine(
    own: Sequence[DetectedChangePoint], shared: Sequence[DetectedChangePoint]
) -> list[DetectedChangePoint]:
    """One series' change points in order. A shared one replaces its own find of that event."""
    pairs = sorted(
        (abs(mine.index - ours.index), i, j)
        for i, mine in enumerate(own)
        for j, ours in enumerate(shared)
        if max(mine.earliest - ours.latest, ours.earliest - mine.latest) <= _SAME_EVENT
        and (mine.after > mine.before) == (ours.after > ours.before)
    )
    replaced: dict[int, int] = {}
    for _, i, j in pairs:
        if i not in replaced and j not in replaced.values():
            replaced[i] = j
    kept = [mine for i, mine in enumerate(own) if i not in replaced]
    return sorted([*kept, *shared], key=lambda each: each.index)


def _usable(values: Floats) -> Mask:
    return np.isfinite(values) & (values > 0)


def _blocks(count: int) -> Iterator[tuple[int, int, range]]:
    """Each block's bounds, and the commits that it reports. These overlap, as places can differ."""
    first = 0
    while first < count:
        start = max(min(first - _MARGIN, count - _BLOCK), 0)
        stop = min(start + _BLOCK, count)
        end = count if stop == count else stop - _MARGIN
        yield start, stop, range(first - _NEAR, end + _NEAR)
        first = end


def _logarithms(values: Floats) -> tuple[Integers, Floats, Matrix]:
    """The rows with enough points, and their logarithms as an origin and distances from it."""
    usable = _usable(values)
    rows = np.flatnonzero(np.count_nonzero(usable, axis=1) >= _FEWEST_POINTS)
    logs = np.log(np.where(usable, values, np.nan)[rows])
    origins = np.fmin.reduce(logs, axis=1)
    logs -= origins[:, None]
    # A constant series would only dilute the others.
    varied = np.fmax.reduce(logs, axis=1) > 0
    return rows[varied], origins[varied], logs.astype(np.float32)[varied]


def _events(panel: Panel) -> list[_Event]:
    events = list(_common_events(panel))
    tried: list[int] = []
    for candidate in propose(panel):
        taken = [event.place.index for event in events]
        if len(tried) == _MOST_TRIALS or _is_near(candidate.index, taken + tried):
            continue
        tried.append(candidate.index)
        points = panel.own_points(candidate.rows)
        pooled = _pool(points, panel.present[candidate.rows], candidate.weights)
        places = _places(pooled)
        if not _is_near(candidate.index, [place.index for place in places]):
            continue
        # The pooled series also shows a revert that was too faint for the scan.
        for place in places:
            known = _is_near(candidate.index, [place.index])
            if not _is_near(place.index, taken):
                event = _partial_event(panel, place, candidate.share)
                again = np.isin(candidate.rows, event.rows).mean() > 0.5 and len(event.rows) > 3
                if len(event.rows) > 1 and (known or again):
                    events.append(event)
    return events


def _is_near(index: int, others: list[int]) -> bool:
    return any(abs(index - other) <= _NEAR for other in others)


def _pool(points: Matrix, present: Mask, weights: Floats) -> Floats:
    """The weighted mean at each commit, or NaN where too few of the series have a point."""
    totals = np.abs(weights) @ present
    enough = totals > 0.25 * np.quantile(totals, 0.9)
    return np.where(enough, weights @ points / np.maximum(totals, 1e-9), np.nan)


def _places(pooled: Floats) -> list[_Place]:
    """The single-series detector knows drift, bursts and wandering from a change point."""
    found = find_change_points(np.exp(0.01 * pooled), smallest=0)
    edges = [0, *(each.index for each in found), len(pooled)]
    return [
        _Place(
            each.index,
            each.earliest,
            each.latest,
            max(start, each.index - _CONTEXT),
            min(stop, each.index + _CONTEXT),
        )
        for each, start, stop in zip(found, edges, edges[2:], strict=False)
    ]


def _common_events(panel: Panel) -> Iterator[_Event]:
    """Changes of most series in one direction, which the scan takes for shared noise."""
    points = panel.with_shared_noise
    pooled = _pool(points, panel.present, panel.votes.astype(np.float64))
    places = _places(pooled)
    if not places:
        return
    stretches = [s[~np.isnan(s)] for s in np.split(pooled, [place.index for place in places])]
    residuals = np.concatenate([stretch - stretch.mean() for stretch in stretches])
    variance = residuals.var() * inflation(residuals, len(stretches))
    for place, old, new in zip(places, stretches, stretches[1:], strict=False):
        shift = new.mean() - old.mean()
        if shift**2 < _COMMON**2 * variance * (1 / len(old) + 1 / len(new)):
            continue
        scores, fits = _fit(points, panel.present, place)
        scores *= np.sign(shift)
        seen = scores != 0
        agree = (scores > 1) & fits
        if panel.votes @ agree < max(0.5 * (panel.votes @ seen), 0.6 * panel.votes.min()):
            continue
        before, after = _levels(panel.logs, place)
        typical = np.median(scores[agree])
        moved = (scores > np.clip(typical / 2, 1, 3)) | (scores < -4)
        rows = np.flatnonzero(moved & fits & ((after - before) * shift * scores > 0))
        if len(rows) > 1:
            yield _Event(place, rows, before[rows], after[rows])


def _partial_event(panel: Panel, place: _Place, share: float) -> _Event:
    """The series that moved at this place, by more than the shared noise explains."""
    whole, own, weights = panel.contrast(place.start, place.index, place.stop)
    moved = log_bayes_factors(own, weights) > np.log((1 - share) / share).clip(1.5)
    if not panel.has_factors:
        moved &= whole * np.sign(own) > 2
    rows = np.flatnonzero(moved)
    points = panel.own_points(rows) / panel.errors[rows, None]
    rows = rows[_fit(points, panel.present[rows], place)[1]]
    before, after = _levels(panel.denoised[rows], place)
    if panel.has_factors:
        scales = panel.units * panel.errors / np.sqrt(np.maximum(weights, 1e-9))
        after -= ((whole - own) * scales)[rows]
    agree = (after - before) * own[rows] > 0
    return _Event(place, rows[agree], before[agree], after[agree])


def _fit(points: Matrix, present: Mask, place: _Place) -> tuple[Matrix, Mask]:
    """Each row's z-score at the place, and whether no other commit fits its change much better."""
    sums, counts = (running_sums(a[:, place.start : place.stop]) for a in (points, present))
    total = np.maximum(counts[:, -1:], 1)
    spreads = counts * (total - counts) / total
    scores = (counts * sums[:, -1:] / total - sums) / np.sqrt(np.maximum(spreads, 0.5))
    here = scores[:, place.index - place.start]
    lead = ((scores**2).max(axis=1) - here**2) / 2
    return here * (spreads[:, place.index - place.start] > 1.5), lead < _ELSEWHERE


def _levels(logs: Matrix, place: _Place) -> tuple[Matrix, Matrix]:
    return (
        row_levels(logs[:, place.start : place.index]),
        row_levels(logs[:, place.index : place.stop]),
    )
