"""Updates the stored change points of the series whose points have changed."""

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from filelock import FileLock, Timeout

from benchmarks.change_points.detection import DetectedChangePoint
from benchmarks.config.plans import rules_for
from dashboard.services.alerts.counts import find_count_changes, find_exact_changes, is_a_count
from dashboard.services.alerts.finding import (
    FoundChange,
    find_changes,
    find_recovered,
    without_upgrades,
)
from dashboard.services.alerts.grouping import regroup
from dashboard.services.alerts.pooling import find_shared, with_one_cause
from dashboard.services.alerts.revising import revise
from dashboard.services.alerts.rules import follow_rules
from dashboard.services.git.mirror import mirror_path
from dashboard.services.results.history import NO_POINTS, Points, read_with_lead, segment_number
from dashboard.services.results.joins import shown_by
from dashboard.services.results.outlines import outline_blocks
from dashboard.services.results.points import upgrade_positions
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Point, Series

_LEAD = 300  # points before the first changed one that the detector is shown
_SERIES_AT_ONCE = 400
_MOST_LENT = 1_000_000  # points that are read only for their evidence


def check_project(project: Project) -> None:
    """Check the changed series, under a lock. Points that arrive meanwhile wait for next time."""
    with (
        contextlib.suppress(Timeout),
        FileLock(mirror_path(project).with_suffix(".alerts"), timeout=1),
    ):
        follow_rules(project)
        due = project.series.exclude(unchecked_from=None).values("testbed")
        series = project.series.filter(testbed__in=due).defer("params", "correction")
        for batch in _batches(series.order_by("testbed", "branch", "case", "pk")):
            if any(each.unchecked_from is not None for each in batch):
                _check(project, batch)


def _batches(series: Iterable[Series]) -> Iterator[list[Series]]:
    """Batches of even size, each of one testbed and branch, and with all series of its cases."""
    for _, group in itertools.groupby(series, lambda each: (each.testbed_id, each.branch)):
        alike = list(group)
        size = len(alike) / math.ceil(len(alike) / _SERIES_AT_ONCE)
        batch: list[Series] = []
        for _, own in itertools.groupby(alike, lambda each: each.case):
            if len(batch := [*batch, *own]) >= size:
                yield batch
                batch = []
        yield batch


def _check(project: Project, batch: Sequence[Series]) -> None:
    """Check a batch's changed series. The others lend their evidence, and may share a find."""
    due = [each for each in batch if each.unchecked_from is not None]
    starts: dict[tuple[object, ...], int] = {}
    for series in due:
        start = series.unchecked_from or 0
        starts[series.benchmark_key] = min(start, starts.get(series.benchmark_key, start))
    tip = max(each.last_position or 0 for each in batch)
    lent_from = max(min(starts.values()), tip - _MOST_LENT // len(batch))
    firsts = {each.pk: starts.get(each.benchmark_key, lent_from) for each in batch}
    batch = [
        s for s in batch if s.benchmark_key in starts or (s.last_position or 0) >= lent_from - _LEAD
    ]
    points = read_with_lead({each.pk: firsts[each.pk] for each in batch}, _LEAD)
    limits = {each.pk: _threshold(project, each) for each in batch}
    changes = _find(project, batch, points, limits, starts.keys())
    stored = defaultdict(list)
    for change_point in ChangePoint.objects.filter(_within(changes, points, firsts)):
        stored[change_point.series_id].append(change_point)
    revisions = [
        revise(each, points[each.pk], firsts[each.pk], found, stored[each.pk], limits[each.pk])
        for each, found in changes.items()
    ]
    # From position 0, it is the series' direction, its rules or its joins that have changed.
    if changed := [each for each in revisions if each or not firsts[each.series.pk]]:
        with transaction.atomic():
            touched = {alert for each in changed for alert in each.save()}
            marked = [each.series for each in changed if each or stored[each.series.pk]]
            for series in marked:
                if not firsts[series.pk]:
                    touched |= {each.alert_id for each in stored[series.pk] if each.alert_id}
                _mark_recovered(series, limits[series.pk], touched)
            regroup(project, marked, touched)
    oldest = min((int(each["position"][0]) for each in points.values() if len(each)), default=0)
    outline_blocks([series.pk for series in due], oldest)
    _mark_checked(due)


def _find(
    project: Project,
    batch: Sequence[Series],
    points: Mapping[int, Points],
    thresholds: Mapping[int, float],
    due: Collection[tuple[object, ...]],
) -> dict[Series, list[FoundChange]]:
    """The changes in the series that are due, and in those that share one with others."""
    references = list(project.config.all_references)
    upgrades = upgrade_positions([s.pk for s in batch if s.framework in references])
    levelled = {
        s.pk: without_upgrades(points[s.pk], [] if s.exact else upgrades[s.pk]) for s in batch
    }
    controls = {s.benchmark_key: levelled[s.pk] for s in batch if [s.framework] == references[:1]}
    counts = {s.pk for s in batch if s.may_be_a_count and is_a_count(points[s.pk])}
    shared: dict[int, list[DetectedChangePoint]] = {}
    for framework in {each.framework for each in batch} - {*references}:
        noisy = [
            s.pk for s in batch if s.framework == framework and not (s.exact or s.pk in counts)
        ]
        shared |= find_shared({number: points[number] for number in noisy})
    proven, changes = _proven(project, points), {}
    forks = dict(project.release_branches.values_list("name", "fork_position"))
    for series in batch:
        own, smallest = levelled[series.pk], thresholds[series.pk]
        joint = [each for each in shared.get(series.pk, []) if abs(each.change) >= smallest]
        if series.benchmark_key not in due and not joint:
            continue
        is_reference = series.framework in references
        control = NO_POINTS if is_reference else controls.get(series.benchmark_key, NO_POINTS)
        limits = smallest, max(smallest, project.config.alerts.drift_percent / 100)
        if series.exact:
            found = find_exact_changes(own, smallest)
        elif series.pk in counts:
            found = find_count_changes(own, control, limits)
        else:
            found = find_changes(own, control, proven[series.pk], joint, limits)
        if is_reference:
            found = [replace(each, cause=ChangePoint.Cause.MACHINE) for each in found]
        # What happened before a release branch forked is the default branch's.
        changes[series] = [each for each in found if each.position > forks.get(series.branch, 0)]
    return dict(zip(changes, with_one_cause(list(changes.values())), strict=True))


def _threshold(project: Project, series: Series) -> float:
    rules = rules_for(project.measuring.config, series.case)
    return rules.limits(series.metric, exact=series.exact).threshold


def _within(series: Iterable[Series], points: Mapping[int, Points], starts: Mapping[int, int]) -> Q:
    """A filter for the change points among these points, or all of them if a history is short."""
    numbers = [each.pk for each in series]
    is_long = all(len(points[each]) >= _LEAD and starts[each] > 1 for each in numbers)
    first = min((int(points[each]["position"][0]) for each in numbers), default=0) if is_long else 0
    return Q(series__in=numbers) & (Q(position__gte=first) | Q(kind=Kind.DRIFT, recovered=False))


def _proven(project: Project, points: Mapping[int, Points]) -> defaultdict[int, list[FoundChange]]:
    first = min((int(each["position"][0]) for each in points.values() if len(each)), default=0)
    roots = shown_by(points)
    called = Point.objects.filter(series__in=roots, proven_change__isnull=False).annotate(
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
            proven[roots[series]].append(found)
    return proven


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
