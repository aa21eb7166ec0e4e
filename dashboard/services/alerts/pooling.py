"""Gives the pooled detector the series of one machine, and maps its finds back to each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint as Detected
from benchmarks.change_points.pooling import find_shared_change_points
from dashboard.services.alerts.finding import FoundChange
from dashboard.services.results.history import Points
from dashboard.storage.alerts.models import ChangePoint

_MOST_CELLS = 2_000_000  # of a longer history, only the newest commits are pooled


def find_shared(points: Mapping[int, Points]) -> dict[int, list[Detected]]:
    """Each series' shared change points, by their indices in its newest segment."""
    newest = {
        number: own[own["segment"] == own["segment"][-1]]
        for number, own in points.items()
        if len(own)
    }
    if len(newest) < 2:
        return {}
    columns = np.unique(np.concatenate([own["position"] for own in newest.values()]))
    columns = columns[-(_MOST_CELLS // len(newest)) :]
    values = np.full((len(newest), len(columns)), np.nan)
    for row, own in zip(values, newest.values(), strict=True):
        recent = own[own["position"] >= columns[0]]
        row[columns.searchsorted(recent["position"])] = recent["value"]
    shared = defaultdict(list)
    for (number, own), found in zip(newest.items(), find_shared_change_points(values), strict=True):
        for each in found:
            places = own["position"].searchsorted(columns[[each.index, each.earliest, each.latest]])
            index, earliest, latest = places.tolist()
            if 0 < index < len(own):
                shared[number].append(replace(each, index=index, earliest=earliest, latest=latest))
    return shared


def with_one_cause(found: Sequence[list[FoundChange]]) -> list[list[FoundChange]]:
    """Give the pooled change points of one commit the cause that most of them have.

    Each is too faint to be compared with its reference alone.
    """
    votes: dict[int, int] = defaultdict(int)
    for each in (each for own in found for each in own if each.pooled):
        votes[each.position] += 1 if each.cause == ChangePoint.Cause.MACHINE else -1

    def settled(each: FoundChange) -> FoundChange:
        is_faint = each.pooled and each.cause == ChangePoint.Cause.CODE
        is_machine = is_faint and votes[each.position] > 0
        return replace(each, cause=ChangePoint.Cause.MACHINE) if is_machine else each

    return [list(map(settled, own)) for own in found]
