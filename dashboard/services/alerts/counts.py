"""Finds the changes in counts and checks, which have little noise or none, and may be zero."""

import itertools
from dataclasses import replace

from benchmarks.judging.counts import is_steady, leading_zeros, lift_for
from benchmarks.records.verdict import relative_change
from dashboard.services.alerts.finding import FoundChange, find_changes, split_segments
from dashboard.services.results.history import Points
from dashboard.storage.alerts.models import Kind


def is_a_count(points: Points) -> bool:
    return bool(len(points)) and (not points["value"].all() or is_steady(points["value"]))


def find_exact_changes(points: Points, smallest: float) -> list[FoundChange]:
    """The changes in a series without noise, where each new value is one."""
    found = []
    for own in split_segments(points):
        pairs = zip(own["position"].tolist(), own["value"].tolist(), strict=True)
        for (since, before), (at, after) in itertools.pairwise(pairs):
            if abs(relative_change(before, after)) > (smallest if before else 0):
                segment = int(own["segment"][0])
                found.append(
                    FoundChange(Kind.STEP, segment, since, at, at, before, after, proven=True)
                )
    return found


def find_count_changes(
    points: Points, control: Points, limits: tuple[float, float]
) -> list[FoundChange]:
    """The changes in an uploaded series that is steady, or else that is noisy and has zeros."""
    if is_steady(values := points["value"]):
        return [replace(each, proven=False) for each in find_exact_changes(points, limits[0])]
    lift, lifted = lift_for(values), points.copy()
    lifted["value"] += lift
    found = [
        replace(each, before=max(0.0, each.before - lift), after=max(0.0, each.after - lift))
        for each in find_changes(lifted, control, [], [], limits)
    ]
    first = leading_zeros(values)
    if first > 1 and (left := find_exact_changes(points[first - 1 : first + 1], limits[0])):
        found += [replace(left[0], proven=False)] * (not any(each.meets(left[0]) for each in found))
    return found
