"""Where the default branch stands against each reference."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from django.db.models import Max

from benchmarks.config.plans import rules_for
from dashboard.services.results.history import Points, read_with_lead
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import OF_SPEED, ReferenceVersion, Series
from dashboard.storage.runs.models import Job, Testbed

LEVEL_POINTS = 3
_LEAD = 300  # a further reference has a point only now and then
_RETIRED_AFTER = timedelta(days=14)  # of silence, while other series went on


@dataclass(frozen=True)
class CaseSpeed:
    """A CaseSpeed is one case's speed relative to a reference. Above 1, the subject is ahead."""

    case: str
    speed: float
    points: int
    since: int  # the position from which neither framework has changed its level
    floor: float | None


@dataclass(frozen=True)
class RelativeSpeed:
    """A RelativeSpeed is the subject's standing against one reference, on one testbed."""

    reference: str
    testbed: Testbed
    goal: float | None
    version: ReferenceVersion | None
    cases: list[CaseSpeed]  # slowest first

    @property
    def label(self) -> str:
        return f"{self.reference} {self.version.version}" if self.version else self.reference

    @property
    def speed(self) -> float:
        return statistics.geometric_mean(each.speed for each in self.cases)

    @property
    def meets_goal(self) -> bool:
        return self.speed >= (self.goal or 0)

    @property
    def below_floors(self) -> list[CaseSpeed]:
        return [each for each in self.cases if each.speed < (each.floor or 0)]


def has_goals(project: Project) -> bool:
    config = project.config
    goals = [each.goal for each in config.all_references.values()]
    return any(goals) or any(pool.floors for pool in config.pools.values())


def relative_speeds(project: Project, until: int | None = None) -> list[RelativeSpeed]:
    """The standing against each reference on each testbed: now, or at an earlier position."""
    references, series = project.config.all_references, list(_live_series(project))
    ends = {each.pk: min(until or 2**31, each.last_position or 0) + 1 for each in series}
    points, reached = read_with_lead(ends, _LEAD, until), {"position__lte": until or 2**31 - 1}
    stored = ReferenceVersion.objects.filter(series__in=ends, **reached).select_related("series")
    versions = {each.series_id: each for each in stored.order_by("pk")}
    steps = ChangePoint.objects.filter(series__in=ends, kind=Kind.STEP, **reached)
    starts = dict(steps.values_list("series").annotate(Max("position")))
    ours = {s.benchmark_key: s for s in series if s.framework == project.config.subject.label}
    groups = defaultdict(list)
    for each in series:
        if each.framework in references and each.benchmark_key in ours:
            groups[each.framework, each.testbed].append(each)
    found = []
    for (label, testbed), theirs in groups.items():
        floors = _floors(project, testbed) if label == next(iter(references)) else {}
        cases = []
        for reference in theirs:
            own, version = ours[reference.benchmark_key], versions.get(reference.pk)
            upgraded = version.position if version and version.earlier else 0
            start = max(starts.get(own.pk, 0), upgraded)
            if level := _level(own, points[own.pk], points[reference.pk], start):
                cases.append(CaseSpeed(own.case, *level, floors.get(own.case)))
        known = [versions[each.pk] for each in theirs if each.pk in versions]
        newest = max(known, key=lambda each: each.pk, default=None)
        if cases:
            cases.sort(key=lambda each: each.speed)
            found.append(RelativeSpeed(label, testbed, references[label].goal, newest, cases))
    return sorted(found, key=lambda each: (each.testbed.pk, [*references].index(each.reference)))


def _live_series(project: Project) -> Iterator[Series]:
    config = project.measuring.config
    series = project.series.filter(branch="").exclude(last_position=None)
    series = series.filter(OF_SPEED)
    if config.reference and (newest := series.aggregate(at=Max("changed_at"))["at"]):
        for each in series.filter(changed_at__gt=newest - _RETIRED_AFTER).select_related("testbed"):
            if not rules_for(config, each.case).muted:
                yield each


def _level(own: Series, ours: Points, theirs: Points, start: int) -> tuple[float, int, int] | None:
    """The median of the last few ratios from `start` on, their number, and the first's position."""
    ours, theirs = (each[each["value"] > 0] for each in (ours, theirs))  # a zero has no ratio
    keys = [(each["position"].astype(np.int64) << 32) | each["segment"] for each in (ours, theirs)]
    _, left, right = np.intersect1d(*keys, return_indices=True)
    if not len(left):
        return None
    positions, ratios = ours["position"][left], theirs["value"][right] / ours["value"][left]
    is_alike = positions >= min(start, positions[-1])
    recent = ratios[is_alike][-LEVEL_POINTS:].tolist()
    speed = statistics.median(recent)
    since = int(positions[is_alike][0] if start else positions[-len(recent)])
    return 1 / speed if own.higher_is_better else speed, len(recent), since


def _floors(project: Project, testbed: Testbed) -> dict[str, float]:
    jobs = Job.objects.filter(run__project=project, testbed=testbed)
    return {
        case: floor
        for name, pool in project.config.pools.items()
        if pool.floors and jobs.filter(run__pool=name).exists()
        for case, floor in pool.floors.items()
    }
