"""Updates the stored change points of the series whose points have changed."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from filelock import FileLock, Timeout

from benchmarks.config.plans import rules_for
from dashboard.services.alerts.finding import (
    FoundChange,
    find_changes,
    find_exact_changes,
    find_recovered,
    has_drifted_back,
    without_upgrades,
)
from dashboard.services.alerts.grouping import regroup
from dashboard.services.git.mirror import mirror_path
from dashboard.services.results.history import NO_POINTS, Points, read_with_lead, segment_number
from dashboard.services.results.outlines import outline_blocks
from dashboard.services.results.points import upgrade_positions
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Point, Series

_LEAD = 300  # points before the first changed one that the detector is shown
_REVISED = 100  # of those, the newest may gain or lose a change point; the rest are settled
_SHIFT = 4  # points by which a change point may move, and still be the same one
_SERIES_AT_ONCE = 200


def check_project(project: Project) -> None:
    """Check the changed series, under a lock. Points that arrive meanwhile wait for next time."""
    with (
        contextlib.suppress(Timeout),
        FileLock(mirror_path(project).with_suffix(".alerts"), timeout=1),
    ):
        due = project.series.exclude(unchecked_from=None).order_by("case", "pk")
        waiting = list(due)
        for start in range(0, len(waiting), _SERIES_AT_ONCE):
            _check(project, waiting[start : start + _SERIES_AT_ONCE])


def _check(project: Project, due: Sequence[Series]) -> None:
    config = project.config
    references = list(config.all_references)
    forks = dict(project.release_branches.values_list("name", "fork_position"))
    starts: dict[tuple[object, ...], int] = {}
    for series in due:
        start = series.unchecked_from or 0
        starts[series.benchmark_key] = min(start, starts.get(series.benchmark_key, start))
    related = project.series.filter(case__in={series.case for series in due})
    everyone = [series for series in related if series.benchmark_key in starts]
    points = read_with_lead({each.pk: starts[each.benchmark_key] for each in everyone}, _LEAD)
    upgrades = upgrade_positions([s.pk for s in everyone if s.framework in references])
    levelled = {
        s.pk: without_upgrades(points[s.pk], [] if s.exact else upgrades[s.pk]) for s in everyone
    }
    controls = {
        s.benchmark_key: levelled[s.pk] for s in everyone if [s.framework] == references[:1]
    }
    proven = _proven(project, points)
    stored = defaultdict(list)
    for change_point in ChangePoint.objects.filter(_within(points)):
        stored[change_point.series_id].append(change_point)
    changes = []
    for series in everyone:
        own, is_reference = levelled[series.pk], series.framework in references
        control = NO_POINTS if is_reference else controls.get(series.benchmark_key, NO_POINTS)
        smallest = _threshold(project, series)
        drift = max(smallest, config.alerts.drift_percent / 100)
        if series.exact:
            found = find_exact_changes(points[series.pk], smallest)
        else:
            found = find_changes(own, control, proven[series.pk], smallest, drift)
        if is_reference:
            found = [replace(each, cause=ChangePoint.Cause.MACHINE) for each in found]
        # What happened before a release branch forked is the default branch's.
        changes.append(
            (series, [each for each in found if each.position > forks.get(series.branch, 0)])
        )
    with transaction.atomic():
        touched: set[int] = set()
        changed = [
            series
            for series, found in changes
            if _store(
                series,
                points[series.pk],
                starts[series.benchmark_key],
                found,
                stored[series.pk],
                touched,
            )
        ]
        for series in changed:
            _mark_recovered(series, _threshold(project, series), touched)
        if changed:
            regroup(project, changed, touched)
    firsts = (int(each["position"][0]) for each in points.values() if len(each))
    outline_blocks([series.pk for series in due], min(firsts, default=0))
    _mark_checked(due)


def _threshold(project: Project, series: Series) -> float:
    return (
        rules_for(project.measuring.config, series.case)
        .limits(series.metric, exact=series.exact)
        .threshold
    )


def _within(points: Mapping[int, Points]) -> Q:
    """A filter for the change points among these points, or all of them if a history is short."""
    first = min(
        (int(each["position"][0]) if len(each) >= _LEAD else 0 for each in points.values()),
        default=0,
    )
    return Q(series__in=points) & (Q(position__gte=first) | Q(kind=Kind.DRIFT, recovered=False))


def _proven(project: Project, points: Mapping[int, Points]) -> defaultdict[int, list[FoundChange]]:
    first = min((int(each["position"][0]) for each in points.values() if len(each)), default=0)
    called = Point.objects.filter(series__in=points, proven_change__isnull=False).annotate(
        at=Coalesce("commit__position", "commit__depth")
    )
    columns = ("series", "segment", "at", "value", "proven_change", "run__base")
    on_its_branch = Q(commit__position__isnull=False) | Q(
        commit__release_branches__name=F("series__branch")
    )
    rows = list(called.filter(on_its_branch, at__gte=first).values_list(*columns).distinct())
    bases = project.commits.filter(sha__in={row[-1] for row in rows})
    positions = {commit.sha: commit.place for commit in bases}
    proven = defaultdict(list)
    for series, segment, at, value, change, base in rows:
        if (since := positions.get(base)) and at and change:
            levels = value / (1 + change), value
            found = FoundChange(
                Kind.STEP, segment_number(segment), since, at, at, *levels, proven=True
            )
            proven[series].append(found)
    return proven


def _store(
    series: Series,
    points: Points,
    start: int,
    found: Sequence[FoundChange],
    stored: list[ChangePoint],
    touched: set[int],
) -> bool:
    """Store the found change points, and return whether any changed. Adds alerts to `touched`."""
    positions = points["position"]
    earlier = int(np.searchsorted(positions, start))
    settled = int(positions[earlier - _REVISED]) if earlier > _REVISED else 0
    slack = _SHIFT * math.ceil(np.ptp(positions) / len(positions)) if len(positions) else 0
    # A drift is a remark on the history as it then stood, so only a change of that revises it.
    lasting = [
        change_point
        for change_point in stored
        if change_point.kind == Kind.DRIFT and change_point.position < start
    ]
    lasting = [
        change_point
        for change_point in lasting
        if not any(each.explains(change_point) for each in found)
    ]
    unmatched = [change_point for change_point in stored if change_point not in lasting]
    edited = []
    for each in sorted(found, key=lambda each: not each.proven):
        if any(each.meets(change_point) for change_point in lasting):
            continue
        alike = [change_point for change_point in unmatched if each.meets(change_point, slack)]
        change_point = min(
            alike, key=lambda change_point: abs(change_point.position - each.position), default=None
        )
        if change_point:
            unmatched.remove(change_point)
        if each.position >= settled and not (change_point and _is_current(change_point, each)):
            change_point = change_point or ChangePoint(series=series)
            vars(change_point).update(asdict(each))
            edited.append(change_point)
    for change_point in lasting:
        if not change_point.recovered and has_drifted_back(change_point, points):
            change_point.recovered = True
            edited.append(change_point)
    gone = [change_point for change_point in unmatched if change_point.position >= settled]
    touched.update(
        change_point.alert_id for change_point in [*edited, *gone] if change_point.alert_id
    )
    for change_point in edited:
        change_point.save()
    for change_point in gone:
        change_point.delete()
    return bool(edited or gone)


def _is_current(change_point: ChangePoint, found: FoundChange) -> bool:
    """Whether the stored change point still matches. A small move of its levels is ignored."""
    same = all(
        getattr(change_point, name) == getattr(found, name)
        for name in ("since", "position", "until", "cause", "proven")
    )
    return same and abs(change_point.size - found.size) < 0.05 * abs(found.size)


def _mark_recovered(series: Series, smallest: float, touched: set[int]) -> None:
    change_points = list(
        series.change_points.filter(kind=Kind.STEP, cause=ChangePoint.Cause.CODE).order_by(
            "position"
        )
    )
    sign = -1 if series.higher_is_better else 1
    worsenings = [sign * change_point.size for change_point in change_points]
    recovered = find_recovered(worsenings, smallest)
    for index, change_point in enumerate(change_points):
        if change_point.recovered != (index in recovered):
            change_point.recovered = index in recovered
            change_point.save(update_fields=["recovered"])
            touched.update([change_point.alert_id] if change_point.alert_id else [])


def _mark_checked(due: Iterable[Series]) -> None:
    by_revision = defaultdict(list)
    for series in due:
        by_revision[series.revision].append(series.pk)
    for revision, numbers in by_revision.items():
        with transaction.atomic():
            unchanged = Series.objects.filter(pk__in=numbers, revision=revision)
            free = list(
                unchanged.select_for_update(no_key=True, skip_locked=True).values_list(
                    "pk", flat=True
                )
            )
            Series.objects.filter(pk__in=free).update(unchecked_from=None)
