"""What the stored history says has changed between two commits."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from django.db.models import Q

from benchmarks.change_points.causes import accounts_for
from benchmarks.config.plans import rules_for
from benchmarks.judging.counts import judge_levels
from benchmarks.judging.unpaired import ENOUGH_PROCESSES
from benchmarks.records.verdict import Judgement, Limits, Verdict, rank_of
from benchmarks.reports import figures
from benchmarks.words import counted, listed
from dashboard.reports.charts.absences import find_breakages, is_overdue
from dashboard.reports.charts.levels import Levels, read_levels
from dashboard.services.git.revisions import Revision
from dashboard.services.results.history import (
    NO_POINTS,
    RECORD,
    Points,
    read_with_lead,
    segment_number,
)
from dashboard.services.results.joins import shown_by
from dashboard.services.results.points import upgrade_positions
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.search import containing
from dashboard.storage.sql import batches

MISSING, STALE = "missing", "stale"
_FIRST = (Verdict.BROKEN, MISSING, STALE)
_HISTORY = 60
_CASES_AT_ONCE = 500


@dataclass(frozen=True)
class Difference:
    series: Series
    status: str  # its verdict, unless the newer commit's result is missing or stale
    before: float | None
    after: float | None
    judgement: Judgement
    threshold: float = 0
    reference_change: float | None = None
    stand_ins: str = ""  # when a commit itself has no point
    muted: bool = False

    @property
    def word(self) -> str:
        """Its status as it is shown: a count is worse, and not slower."""
        is_verdict = self.status == self.judgement.verdict
        return (
            figures.metric_verdict(self.judgement.verdict, self.series.unit)
            if is_verdict
            else self.status
        )


def compare(project: Project, old: Revision, new: Revision, search: str = "") -> list[Difference]:
    """Every series' difference between two commits: those without a result, then the worst."""
    wanted = project.series.filter(containing("case", search)) if search else project.series.all()
    wanted = wanted.exclude(framework__in=list(project.config.all_references)[1:])
    wanted = wanted.filter(branch=(branch := _branch_of(old, new)), joined_to=None)
    old, new = (_placed_on(branch, each) for each in (old, new))
    series = list(wanted.select_related("testbed").defer("params").order_by("case", "pk"))
    # A series that ended before both commits is retired, unless it has been failing since.
    earliest = min(old.position or 0, new.position or 0)
    ended = {
        each: each.last_position for each in series if 0 < (each.last_position or 0) < earliest
    }
    failing = find_breakages(project, new, {each: last or 0 for each, last in ended.items()})
    retired = {s for s in ended if s.pk not in failing or failing[s.pk].position < earliest}
    series = [each for each in series if each not in retired]
    cases = [list(own) for _, own in itertools.groupby(series, lambda each: each.case)]
    differences: list[Difference] = []
    for some in batches(cases, _CASES_AT_ONCE):
        batch = _CaseBatch(project, old, new, [*itertools.chain(*some)], len(series))
        differences += batch.differences()
    return sorted(differences, key=_worst_first)


def _worst_first(each: Difference) -> tuple[bool, float, float]:
    rank = (
        _FIRST.index(each.status) - len(_FIRST) if each.status in _FIRST else rank_of(each.status)
    )
    return each.muted, rank, -abs(each.judgement.change or 0)


class _CaseBatch:
    """A _CaseBatch judges all series of some cases. `count` is that of the whole comparison."""

    def __init__(
        self, project: Project, old: Revision, new: Revision, series: Sequence[Series], count: int
    ) -> None:
        self._project, self._old, self._new, self._count = project, old, new, count
        self._label = project.config.reference.label if project.config.reference else None
        before, after = _points_at(old, series), _points_at(new, series)
        self._pairs = {each: _comparable(before[each.pk], after[each.pk]) for each in series}
        self._rules = {
            case: rules_for(project.measuring.config, case) for case in {s.case for s in series}
        }
        self._levels = self._read_levels()
        lasts = {
            each: max(1, int(after[each.pk]["position"][-1])) if len(after[each.pk]) else 0
            for each in series
            if each.framework != self._label
        }
        self._breakages = find_breakages(project, new, lasts)
        self._by_benchmark = defaultdict(list)
        for each in series:
            self._by_benchmark[each.case, each.metric, each.unit, each.framework].append(each)

    def differences(self) -> Iterator[Difference]:
        theirs = [each for each in self._levels if each.framework == self._label]
        controls = {each.benchmark_key: self._levels[each] for each in theirs}
        upgrades = upgrade_positions([each.pk for each in theirs])
        first, last = sorted((self._old.position or 0, self._new.position or 0))
        # Its change then says nothing of the machine.
        upgraded = {
            s.benchmark_key for s in theirs if any(first < at <= last for at in upgrades[s.pk])
        }
        for series, (before, after) in self._pairs.items():
            if series.framework == self._label:
                continue
            if not (len(before) or len(after) or series.pk in self._breakages):
                continue
            own, control = self._levels.get(series), controls.get(series.benchmark_key)
            judgement = self._judge(series, None if series.benchmark_key in upgraded else control)
            status, judgement = self._status(series, judgement)
            has_result = status not in (Verdict.BROKEN, MISSING)
            values = own.values if own and not series.exact else (_last(before), _last(after))
            stand_ins = [_stand_in(self._old, before), _stand_in(self._new, after) * has_result]
            yield Difference(
                series,
                status,
                values[0],
                values[1] if has_result else None,
                judgement,
                self._limits(series).threshold,
                reference_change=control.change if control else None,
                stand_ins=", ".join(filter(None, stand_ins)),
                muted=self._rules[series.case].muted,
            )

    def _limits(self, series: Series) -> Limits:
        return self._rules[series.case].limits(series.metric, exact=series.exact)

    def _read_levels(self) -> dict[Series, Levels]:
        change_points = defaultdict(list)
        # Only those near either commit can end a level.
        near = Q()
        for side in zip(*self._pairs.values(), strict=True):
            near |= Q(position__range=_span(side))
        steps = ChangePoint.objects.filter(near, series__in=self._pairs, kind=Kind.STEP)
        for number, position in steps.values_list("series", "position"):
            change_points[number].append(position)
        return {
            each: read_levels(before, after, change_points[each.pk], self._limits(each).threshold)
            for each, (before, after) in self._pairs.items()
            if len(before) and len(after)
        }

    def _status(self, series: Series, judgement: Judgement) -> tuple[str, Judgement]:
        """The status and the judgement, which change if the newer commit has no result."""
        (before, after), new = self._pairs[series], self._new
        last = int(after["position"][-1]) if len(after) else 0
        if breakage := self._breakages.get(series.pk):
            ago = (new.position or 0) - last
            since = (
                f"; its last value is from {counted(ago, 'commit')} before" if last and ago else ""
            )
            return Verdict.BROKEN, Judgement(Verdict.BROKEN, 0, reason=breakage.cause[:200] + since)
        is_late = bool(len(after) and new.position and is_overdue(after, new.position))
        if not len(after) or (is_late and len(before) and last == before["position"][-1]):
            since = f" from the last {counted((new.position or 0) - last, 'commit')}" * bool(last)
            reason = self._other_machine(series, 1) or f"{new.name[:20]} has no result{since}"
            return MISSING, Judgement(Verdict.SKIPPED, 0, reason=reason)
        if is_late and judgement.verdict is not Verdict.SLOWER:
            reason = self._other_machine(series, 1) or "it has not been measured for unusually long"
            return STALE, replace(judgement, verdict=Verdict.INCONCLUSIVE, reason=reason)
        return judgement.verdict, judgement

    def _other_machine(self, series: Series, side: int) -> str:
        """Says so if the older (0) or the newer (1) commit has this benchmark from elsewhere."""
        revision = (self._old, self._new)[side]
        machines = [
            str(each.testbed)
            for each in self._by_benchmark[
                series.case, series.metric, series.unit, series.framework
            ]
            if each != series and len(points := self._pairs[each][side])
            if not (revision.position and is_overdue(points, revision.position))
        ]
        return (
            f"{revision.name[:20]} ran on another machine: {listed(machines)}" if machines else ""
        )

    def _judge(self, series: Series, control: Levels | None) -> Judgement:
        if (levels := self._levels.get(series)) is None:
            if reason := self._other_machine(series, 0):
                return Judgement(Verdict.INCONCLUSIVE, 0, reason=reason)
            return Judgement(Verdict.NEW, 0, reason=f"{self._old.name[:20]} has no result")
        (before, after), limits = (side[-1] for side in self._pairs[series]), self._limits(series)
        if before["segment"] != after["segment"]:
            reason = "the driver, recipe, environment or suite changed in between"
            return Judgement(Verdict.INCONCLUSIVE, 0, levels.change, reason=reason)
        if before["position"] == after["position"] != 0:
            return Judgement(Verdict.SKIPPED, 0, reason="nothing was measured in between")
        old, new = ([[value] for value in level] for level in (levels.before, levels.after))
        if series.exact:
            old, new = [[float(before["value"])]], [[float(after["value"])]]
        judgement = judge_levels(
            old,
            new,
            limits,
            self._count,
            levels.history,
            higher_is_better=series.higher_is_better,
            is_exact=series.exact,
            may_be_a_count=series.may_be_a_count,
        )
        if not judgement.decided and min(len(old), len(new)) < ENOUGH_PROCESSES:
            return replace(judgement, reason="it rests on a point or two, which may be outliers")
        is_called = judgement.verdict in (Verdict.SLOWER, Verdict.FASTER) and not series.exact
        size = levels.log_ratio if is_called else 0
        if size and control and accounts_for(control.log_ratio, size, limits.threshold):
            reason = "the reference moved as much, so the machine changed"
            return replace(judgement, verdict=Verdict.INCONCLUSIVE, reason=reason)
        return judgement


def _branch_of(*revisions: Revision) -> str:
    """The release branch whose history tells of these commits, if one is not on the default."""
    off = [each.commit for each in revisions if each.commit and not each.position]
    branch = off[-1].release_branches.first() if off else None
    return branch.name if branch else ""


def _placed_on(branch: str, revision: Revision) -> Revision:
    """A revision with its position on a release branch, or with none if that lacks it."""
    if not (branch and (commit := copy.copy(revision.commit))):
        return revision
    commit.position = commit.depth if commit.release_branches.filter(name=branch) else None
    return replace(revision, commit=commit)


def _points_at(revision: Revision, series: Sequence[Series]) -> dict[int, Points]:
    if position := revision.position:
        return read_with_lead({each.pk: position + 1 for each in series}, _HISTORY, position)
    found = {each.pk: NO_POINTS for each in series}
    roots = shown_by(found)
    for point in revision.commit.point_set.filter(series__in=roots) if revision.commit else []:
        record = np.array([(0, point.value, segment_number(point.segment), False)], RECORD)
        root = roots[point.series_id]
        found[root] = np.concatenate([found[root], record])
    return found


def _comparable(before: Points, after: Points) -> tuple[Points, Points]:
    """Both sides' points cut to one segment each: the same one, if both ends have it."""
    ends = [
        side["segment"][side["position"] == side["position"][-1]].tolist() if len(side) else [0]
        for side in (before, after)
    ]
    shared = [segment for segment in ends[0] if segment in ends[1]]
    first, second = (
        side[side["segment"] == (shared or end)[-1]]
        for side, end in zip((before, after), ends, strict=True)
    )
    return first, second


def _last(points: Points) -> float | None:
    return float(points["value"][-1]) if len(points) else None


def _span(sides: Iterable[Points]) -> tuple[int, int]:
    ends = [int(at) for side in sides if len(side) for at in side["position"][[0, -1]]]
    return min(ends, default=0), max(ends, default=0)


def _stand_in(revision: Revision, points: Points) -> str:
    gap = (
        revision.position - int(points["position"][-1]) if revision.position and len(points) else 0
    )
    return f"measured {counted(gap, 'commit')} before {revision.name[:20]}" if gap else ""
