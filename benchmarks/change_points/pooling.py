"""Finds the commits at which several series moved together; see docs/change-points.md."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint
from benchmarks.change_points.events import NEAR, find_events
from benchmarks.change_points.matrices import Mask, Matrix
from benchmarks.change_points.panel import Panel
from benchmarks.change_points.series import Floats, Integers

_FEWEST_POINTS = 12
_FEWEST_COMMITS = 20
# A long history is taken in overlapping blocks of commits.
_BLOCK = 512
_MARGIN = 80
# A series' own find of a faint change can be this far beyond the event's range.
_SAME_EVENT = 8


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
    last = -NEAR - 1
    for start, stop, owned in _blocks(len(measured)):
        columns = measured[start:stop]
        rows, origins, logs = _logarithms(values[:, columns])
        if len(rows) < 2 or len(columns) < _FEWEST_COMMITS:
            continue
        for event in find_events(Panel(logs)):
            place = event.place
            if start + place.index not in owned or start + place.index <= last + NEAR:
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
        yield start, stop, range(first - NEAR, end + NEAR)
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
