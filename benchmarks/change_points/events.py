"""Turns candidates into events: a place, and the series that moved there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.change_points.contrasts import Contrasts
from benchmarks.change_points.matrices import Mask, Matrix, row_levels, row_spreads
from benchmarks.change_points.panel import Panel
from benchmarks.change_points.places import (
    CONTEXT,
    Place,
    clear_places,
    find_places,
    fit_rise,
    pool,
)
from benchmarks.change_points.scan import Candidate, log_bayes_factors, pooled_evidence, propose
from benchmarks.change_points.series import Integers
from benchmarks.change_points.shared_noise import design_effect

# In commits: between places that are one event, from a candidate to its place, and to a revert.
NEAR = 3
_ASTRAY = 8
_REVERT = 24
# A machine's bad spell can last a few commits.
_SHORTEST_COMMON = 12
# Log likelihood ratios: of an event between its neighbours, and of a candidate that the
# single-series detector need not confirm.
_CONFIRM = 7.0
_STRONG = 14.0
# In log likelihood: how much better another commit may fit a member's change.
_ELSEWHERE = 7.0
# The design effect that independent series show, from the error in the shared noise and by chance.
_USUAL_OVERLAP = 1.3
# Bounds the time, where many series drift.
_MOST_TRIALS = 40


@dataclass(frozen=True)
class SharedShift:
    """The rows that moved at a place, and the logarithms of their levels."""

    place: Place
    rows: Integers
    before: Matrix
    after: Matrix


def find_events(panel: Panel) -> list[SharedShift]:
    """The events, in order."""
    events = list(_common_events(panel))
    tried: list[int] = []
    for candidate in propose(panel):
        taken = [event.place.index for event in events]
        if len(tried) == _MOST_TRIALS or _is_near(candidate.index, taken + tried):
            continue
        tried.append(candidate.index)
        for place in _places_of(panel, candidate):
            if not _is_near(place.index, taken):
                bounded = _between_related(place, events, candidate.rows)
                if event := _partial_event(panel, bounded, candidate.share):
                    events.append(event)
    return sorted(events, key=lambda each: each.place.index)


def _is_near(index: int, others: list[int]) -> bool:
    return any(abs(index - other) <= NEAR for other in others)


def _places_of(panel: Panel, candidate: Candidate) -> list[Place]:
    """Where the candidate's series rose when pooled, and where they soon fell back or before."""
    rows = candidate.rows
    pooled = pool(panel.own_points(rows), panel.present[rows], candidate.weights)
    places = find_places(pooled)
    rises = [place for place in places if place.rises]
    if candidate.evidence >= _STRONG and not _is_near(candidate.index, [p.index for p in rises]):
        rises += filter(None, [fit_rise(pooled, candidate.start, candidate.stop)])
    rise = min(rises, key=lambda each: abs(each.index - candidate.index), default=None)
    if rise is None or abs(rise.index - candidate.index) > _ASTRAY:
        return []
    # A revert can be too faint for the scan, which does not know the series.
    return [
        rise,
        *(p for p in places if not p.rises and NEAR < abs(p.index - rise.index) <= _REVERT),
    ]


def _between_related(place: Place, events: list[SharedShift], rows: Integers) -> Place:
    """The place, ending at events of the same series, so that it cannot borrow their evidence."""
    related = [each.place.index for each in events if np.isin(rows, each.rows).mean() > 0.3]
    return replace(
        place,
        start=max([place.start, *(index for index in related if index < place.index)]),
        stop=min([place.stop, *(index for index in related if index > place.index)]),
    )


def _common_events(panel: Panel) -> Iterator[SharedShift]:
    """Changes of most series in one direction, which the scan takes for shared noise."""
    points = panel.with_shared_noise
    if not _may_have_moved(points, panel.present):
        return
    pooled = pool(points, panel.present, panel.votes.astype(np.float64))
    for place in clear_places(pooled, find_places(pooled), _SHORTEST_COMMON):
        sign = 1 if place.rises else -1
        scores, fits = _fit(points, panel.present, place)
        scores *= sign
        seen = scores != 0
        agree = (scores > 1) & fits
        if panel.votes @ agree < max(0.5 * (panel.votes @ seen), 0.6 * panel.votes.min()):
            continue
        before, after = _levels(panel.logs, panel.lone_steps, place)
        typical = np.median(scores[agree])
        moved = (scores > np.clip(typical / 2, 1, 3)) | (scores < -4)
        rows = np.flatnonzero(moved & fits & ((after - before) * sign * scores > 0))
        if len(rows) > 1:
            yield SharedShift(place, rows, before[rows], after[rows])


def _may_have_moved(points: Matrix, present: Mask) -> bool:
    """A quick look at the median series' contrasts, which spares most calls the detector."""
    some = slice(None, None, 1 + len(points) // 100)
    contrasts = Contrasts(points[some], present[some])
    medians = []
    for width in (6, 16, CONTEXT):
        scores, weights = contrasts.sliding(width, width, stride=2)
        medians.append(row_levels(np.where(weights > 0, scores, np.float32(np.nan)).T))
    noise = row_spreads(medians[0][None])[0]
    return bool((np.abs(medians[1:]) > max(1, 4 * noise)).any())


def _partial_event(panel: Panel, place: Place, share: float) -> SharedShift | None:
    """The series that moved at this place, by more than the shared noise explains."""
    scores, weights, shared = panel.contrast(place.start, place.index, place.stop)
    factors = log_bayes_factors(scores, weights)
    moved = factors > max(np.log((1 - share) / share), 1.5)
    # A member that moved much further than the others was taken for a lone step.
    lone = panel.lone_steps[:, max(place.index - 1, 0) : place.index + 2].sum(axis=1)
    rows = np.flatnonzero(moved | (lone != 0))
    points = panel.own_points(rows) / panel.errors[rows]
    _, fits = _fit(points, panel.present[rows], place)
    before, after = _levels(panel.denoised[rows], panel.lone_steps[rows], place)
    if panel.has_factors:
        after -= shared[rows]
    direction = np.where(lone != 0, lone, scores)[rows]
    kept = fits & ((after - before) * direction > 0)
    factors[rows[~kept]] = 0
    if kept.sum() < 2:
        return None
    weighted = np.sign(direction) * panel.votes[rows]
    overlap = design_effect(points[kept], weighted[kept], place.index)
    # Series that share noise which no factor explains have less to say, and must say more.
    excess = max(overlap / _USUAL_OVERLAP, 1)
    if pooled_evidence(factors / excess, panel.votes) < _CONFIRM * excess**2:
        return None
    return SharedShift(place, rows[kept], before[kept], after[kept])


def _fit(points: Matrix, present: Mask, place: Place) -> tuple[Matrix, Mask]:
    """Each row's z-score at the place, and whether no other commit fits its change much better."""
    stretch, length = slice(place.start, place.stop), place.stop - place.start
    scores, _ = Contrasts(points[:, stretch], present[:, stretch]).sliding(length, length)
    here = scores[:, place.index - place.start]
    return here, ((scores**2).max(axis=1) - here**2) / 2 < _ELSEWHERE


def _levels(logs: Matrix, lone_steps: Matrix, place: Place) -> tuple[Matrix, Matrix]:
    """Each row's level on either side, as far as its next lone step. NaN if it has no points."""
    stretch, at = slice(place.start, place.stop), place.index - place.start
    cuts = lone_steps[:, stretch] != 0
    cuts[:, at - 1 : at + 2] = False
    numbers = cuts.cumsum(axis=1)
    kept = np.where(numbers == numbers[:, at, None], logs[:, stretch], np.float32(np.nan))
    return row_levels(kept[:, :at]), row_levels(kept[:, at:])
