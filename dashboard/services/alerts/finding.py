"""Finds the change points and drift in one series, and their causes. Pure functions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.change_points.causes import SAME_SIZE, accounts_for
from benchmarks.change_points.detection import DetectedChangePoint as Detected
from benchmarks.change_points.detection import find_change_points
from benchmarks.change_points.drift import find_drift
from benchmarks.change_points.pooling import combine
from benchmarks.change_points.series import level
from benchmarks.records.verdict import log_ratio
from dashboard.services.results.history import Points
from dashboard.storage.alerts.models import ChangePoint, Kind

_LEVEL_POINTS = 20  # the reference's level is read from at most this many, on each side
_FEWEST_LEVEL_POINTS = 2
_CONTEXT_POINTS = 150


@dataclass(frozen=True)
class FoundChange:
    """A FoundChange is a detected change point or drift, not yet stored as a `ChangePoint`."""

    kind: Kind
    segment: int
    since: int
    position: int
    until: int
    before: float
    after: float
    cause: ChangePoint.Cause = ChangePoint.Cause.CODE
    proven: bool = False
    pooled: bool = False

    @property
    def size(self) -> float:
        return log_ratio(self.before, self.after)

    def meets(self, other: "FoundChange | ChangePoint", slack: int = 0) -> bool:
        """Whether the two could be the same change: same kind and direction, overlapping ranges."""
        same_way = (self.after > self.before) == (other.after > other.before)
        overlap = self.since < other.until + slack and other.since < self.until + slack
        return same_way and overlap and self.kind == other.kind

    def explains(self, drift: "FoundChange | ChangePoint") -> bool:
        """Whether this change point accounts for `drift`. A faint one looks like drift at first."""
        share = self.size / log_ratio(drift.before, drift.after)
        return (
            self.kind == Kind.STEP
            and drift.since < self.position <= drift.until
            and 0.5 < share < 2
        )


def without_upgrades(control: Points, upgrades: Sequence[int]) -> Points:
    """A reference's points, levelled at each of its upgrades, which say nothing of the machine."""
    levelled = control.copy() if upgrades else control
    for start, position, end in zip([0, *upgrades], upgrades, [*upgrades[1:], 2**31], strict=False):
        at = levelled["position"]
        before = levelled["value"][(start <= at) & (at < position)][-_LEVEL_POINTS:]
        after = levelled["value"][(position <= at) & (at < end)][:_LEVEL_POINTS]
        if len(before) and len(after) and before.all() and after.all():
            levelled["value"][at >= position] *= np.median(before) / np.median(after)
    return levelled


def find_changes(
    points: Points,
    control: Points,
    proven: Sequence[FoundChange],
    shared: Sequence[Detected],
    limits: tuple[float, float],
) -> list[FoundChange]:
    """The change points and drift in a series, of at least the two `limits`.

    `control` holds the reference's points, and `proven` the changes that paired runs found.
    `shared` are those that its newest segment has together with other series.
    """
    found, segments, (smallest, drift) = list(proven), split_segments(points), limits
    detected: list[Detected] = []
    for own in segments:
        detected = find_change_points(own["value"], smallest)
        if own is segments[-1]:
            detected = combine(detected, shared)
        reference = control[control["segment"] == own["segment"][0]]
        explained = _explain(own, detected, reference, smallest)
        for change_point, each in zip(detected, explained, strict=True):
            is_pooled = own is segments[-1] and change_point.index in {it.index for it in shared}
            if not any(each.meets(known) for known in proven):
                found.append(replace(each, pooled=is_pooled))
    joined = _join(segments)
    change_points = (
        detected if len(segments) == 1 else find_change_points(joined["value"], smallest)
    )
    drifts = _drift(joined, change_points, _join(split_segments(control)), drift)
    return [
        *found,
        *(
            each
            for each in drifts
            if not any(change_point.explains(each) for change_point in found)
        ),
    ]


def is_contradicted(
    change_point: ChangePoint, points: Points, neighbours: Sequence[int], smallest: float
) -> bool:
    """Whether the points around a change point, up to its neighbours, show little of it left.

    It is well below the size that raised it, so an estimate that wavers withdraws nothing.
    """
    if change_point.kind == Kind.DRIFT:  # its size leaves out steps and segments, unlike its points
        return change_point.until not in points["position"]
    own = points[points["segment"] == change_point.segment]
    at, positions = change_point.position, own["position"]
    start = max((each for each in neighbours if each < at), default=0)
    end = min((each for each in neighbours if each > at), default=2**31)
    before = own["value"][(start <= positions) & (positions < at)][-_CONTEXT_POINTS:]
    after = own["value"][(at <= positions) & (positions < end)][:_CONTEXT_POINTS]
    if not (len(before) and len(after)):
        return True
    left = log_ratio(level(before), level(after)) * math.copysign(1, change_point.size)
    return left < max(math.log1p(smallest) / 2, SAME_SIZE * abs(change_point.size))


def find_recovered(worsenings: Sequence[float], smallest: float) -> set[int]:
    """The indices of the regressions that later changes undid. Takes log ratios, oldest first."""
    standing: list[int] = []
    recovered, credit = set(), 0.0
    for index, size in enumerate(worsenings):
        if size > 0:
            standing.append(index)
            credit = 0.0
        elif undone := [at for at in standing if _is_alike(worsenings[at], -size, smallest)]:
            standing.remove(undone[-1])
            recovered.add(undone[-1])
        else:
            credit -= size
            while standing and accounts_for(credit, worsenings[standing[-1]], smallest):
                credit -= worsenings[standing[-1]]
                recovered.add(standing.pop())
    return recovered


def has_drifted_back(drift: ChangePoint, points: Points) -> bool:
    later = points[(points["segment"] == drift.segment) & (points["position"] > drift.until)]
    if len(later) < _LEVEL_POINTS // 2:
        return False
    left = log_ratio(drift.before, float(np.median(later["value"][-_LEVEL_POINTS // 2 :])))
    return left / drift.size < SAME_SIZE


def _is_alike(size: float, other: float, smallest: float) -> bool:
    return accounts_for(other, size, smallest) and abs(size - other) < SAME_SIZE * abs(size)


def split_segments(points: Points) -> list[Points]:
    """The points split by segment, with the segment that reaches furthest last."""
    parts = [points[points["segment"] == each] for each in np.unique(points["segment"])]
    return sorted(parts, key=lambda part: (part["position"][-1], part["position"][0]))


def _join(segments: Sequence[Points]) -> Points:
    """The segments as one series, each scaled to the next by shared commits, or else left out."""
    if not segments:
        return np.empty(0, [("position", int), ("value", float)])
    joined = segments[-1]
    for earlier in reversed(segments[:-1]):
        _, theirs, ours = np.intersect1d(
            earlier["position"], joined["position"], return_indices=True
        )
        if len(ours):
            part = earlier[earlier["position"] < joined["position"][0]].copy()
            part["value"] *= np.median(joined["value"][ours] / earlier["value"][theirs])
            joined = np.concatenate([part, joined])
    return joined


def _explain(
    points: Points, change_points: Sequence[Detected], control: Points, smallest: float
) -> Iterator[FoundChange]:
    positions = points["position"].tolist()
    edges = [0, *(change_point.index for change_point in change_points), len(points)]
    for change_point, start, end in zip(change_points, edges, edges[2:], strict=False):
        found = FoundChange(
            Kind.STEP,
            segment=int(points["segment"][0]),
            since=positions[max(change_point.earliest, 1) - 1],
            position=positions[change_point.index],
            until=positions[min(change_point.latest, len(positions) - 1)],
            before=change_point.before,
            after=change_point.after,
        )
        before = (
            positions[max(start, change_point.index - _LEVEL_POINTS)],
            positions[change_point.index - 1],
        )
        after = found.position, positions[min(end, change_point.index + _LEVEL_POINTS) - 1]
        if points["imported"][change_point.index - 1 : change_point.index + 1].any():
            found = replace(found, cause=ChangePoint.Cause.IMPORTED)
        elif _moved_alike(control, before, after, found.size, smallest):
            found = replace(found, cause=ChangePoint.Cause.MACHINE)
        yield found


def _drift(
    points: Points, change_points: list[Detected], control: Points, smallest: float
) -> list[FoundChange]:
    drift = (
        find_drift(points["value"], smallest, change_points=change_points) if len(points) else None
    )
    if drift is None or points["imported"][-1]:
        return []
    positions, half = points["position"].tolist(), _LEVEL_POINTS // 2
    since, last = positions[drift.start], positions[-1]
    found = FoundChange(
        Kind.DRIFT, int(points["segment"][-1]), since, last, last, drift.before, drift.after
    )
    before = positions[max(0, drift.start - half)], positions[drift.start : drift.start + half][-1]
    if _moved_alike(control, before, (positions[-half:][0], last), found.size, smallest):
        return [replace(found, cause=ChangePoint.Cause.MACHINE)]
    return [found]


def _moved_alike(
    control: Points, before: tuple[int, int], after: tuple[int, int], size: float, smallest: float
) -> bool:
    levels = []
    for first, last in (before, after):
        values = control["value"][(control["position"] >= first) & (control["position"] <= last)]
        if len(values) < _FEWEST_LEVEL_POINTS:
            return False
        levels.append(float(np.median(values)))
    return accounts_for(log_ratio(*levels), size, smallest)
