"""Brings a series' stored change points in line with those that a check has found."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from dashboard.services.alerts.finding import FoundChange, has_drifted_back, is_contradicted
from dashboard.services.results.history import Points
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.results.models import Series

_REVISED = 100  # points before the first changed one that may gain or lose a change point
# Points by which a change point may move and still be the same one: if its old place still shows
# a change, and if it does not.
_SHIFT, _FAR_SHIFT = 4, 20


@dataclass(frozen=True)
class ChangePointEdits:
    """The change points of one series to save and to delete. It is false if there are none."""

    series: Series
    edited: list[ChangePoint]
    gone: list[ChangePoint]

    def __bool__(self) -> bool:
        return bool(self.edited or self.gone)

    def save(self) -> set[int]:
        """Store it, and return the alerts that it touches."""
        for change_point in self.edited:
            change_point.save()
        if self.gone:
            ChangePoint.objects.filter(pk__in=[each.pk for each in self.gone]).delete()
        return {each.alert_id for each in [*self.edited, *self.gone] if each.alert_id}


def revise(
    series: Series,
    points: Points,
    start: int,
    found: Sequence[FoundChange],
    stored: Sequence[ChangePoint],
    threshold: float,
) -> ChangePointEdits:
    """Compare what was found with what is stored. The points have changed from `start` on."""
    positions = points["position"]
    earlier = int(np.searchsorted(positions, start))
    settled = int(positions[earlier - _REVISED]) if earlier > _REVISED else 0
    spacing = math.ceil(np.ptp(positions) / len(positions)) if len(positions) else 0
    voided = [each for each in stored if each.voided and each.position >= settled]
    # Drift is looked for only up to the newest point, so an older one is not found again.
    drifts = [
        each
        for each in stored
        if each.kind == Kind.DRIFT and each not in voided
        if each.position < start or _stands(each, points, [], threshold)
        if not any(change.explains(each) for change in found)
    ]
    unmatched = [each for each in stored if each not in drifts and each not in voided]
    fresh, edited = [], []
    for change in sorted(found, key=lambda each: not each.proven):
        if any(change.meets(each) for each in drifts):
            continue
        if not (same := _take(unmatched, change, _SHIFT * spacing)):
            fresh += [change] * (change.position >= settled)
        elif change.position >= settled and not _is_current(same, change, threshold):
            edited.append(_updated(same, change, threshold))
    known: list[FoundChange | ChangePoint] = [*found, *unmatched]
    places = [each.position for each in known if each.kind == Kind.STEP]
    gone = [
        each
        for each in unmatched
        if each.position >= settled
        if each.kind == Kind.DRIFT or not _stands(each, points, places, threshold)
    ]
    for change in fresh:
        moved = None if change.proven else _take(gone, change, _FAR_SHIFT * spacing)
        edited.append(_updated(moved or ChangePoint(series=series), change, threshold))
    for each in drifts:
        if not each.recovered and has_drifted_back(each, points):
            each.recovered = True
            edited.append(each)
    return ChangePointEdits(series, edited, gone + voided)


def _take(stored: list[ChangePoint], change: FoundChange, slack: int) -> ChangePoint | None:
    """Remove and return the nearest stored change point that could be this one."""
    alike = [each for each in stored if change.meets(each, slack)]
    if nearest := min(alike, key=lambda each: abs(each.position - change.position), default=None):
        stored.remove(nearest)
    return nearest


def _updated(change_point: ChangePoint, change: FoundChange, threshold: float) -> ChangePoint:
    fields = asdict(change)
    if change_point.pooled and not (
        change.pooled or change.proven
    ):  # many place it better than one
        fields = {name: fields[name] for name in ("before", "after")}
    vars(change_point).update(fields, threshold=threshold)
    return change_point


def _is_current(change_point: ChangePoint, found: FoundChange, threshold: float) -> bool:
    """Whether the stored change point still matches. A small move of its levels is ignored."""
    names = ("since", "position", "until", "cause", "proven")
    is_kept = change_point.pooled and not (found.pooled or found.proven)
    same = is_kept or all(getattr(change_point, name) == getattr(found, name) for name in names)
    is_alike = abs(change_point.size - found.size) < 0.05 * abs(found.size)
    return same and is_alike and change_point.threshold == threshold


def _stands(
    change_point: ChangePoint, points: Points, places: Sequence[int], threshold: float
) -> bool:
    """Whether a change point that was not found this time stays, as nothing speaks against it."""
    if change_point.proven or change_point.threshold is None:
        return False
    if abs(change_point.change) < threshold and change_point.threshold < threshold:
        return False
    return not is_contradicted(change_point, points, places, threshold)
