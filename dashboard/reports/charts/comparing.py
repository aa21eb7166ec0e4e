"""What the stored history says has changed between two commits."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.change_points.causes import accounts_for
from benchmarks.config.plans import rules_for
from benchmarks.judging.recorded import judge_exact
from benchmarks.judging.unpaired import ENOUGH_PROCESSES, judge_unpaired
from benchmarks.records.verdict import Judgement, Limits, Verdict, rank_of
from dashboard.reports.charts.levels import Levels, read_levels
from dashboard.services.git.revisions import Revision
from dashboard.services.results.history import (
    NO_POINTS,
    RECORD,
    Points,
    read_with_lead,
    segment_number,
)
from dashboard.services.results.points import upgrade_positions
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Point, Series
from dashboard.storage.search import containing

MOST_SERIES = 150
_HISTORY = 60


@dataclass(frozen=True)
class Difference:
    series: Series
    before: float | None
    after: float | None
    judgement: Judgement
    threshold: float
    reference_change: float | None
    stand_ins: str  # when a commit itself has no point


def compare(
    project: Project, old: Revision, new: Revision, search: str = ""
) -> tuple[list[Difference], bool]:
    """Each series' difference between two commits, worst first, and whether some were left out."""
    label = project.config.reference.label if project.config.reference else None
    wanted = (
        project.series.filter(containing("case", search)) if search else project.series
    ).select_related("testbed")
    wanted = wanted.exclude(framework__in=list(project.config.all_references)[1:])
    wanted = wanted.filter(branch=(branch := _branch_of(old, new)))
    old, new = (_placed_on(branch, each) for each in (old, new))
    earliest = min(old.position or 0, new.position or 0)
    found = list(
        wanted.exclude(last_position__lt=earliest).order_by("case", "pk")[: MOST_SERIES + 1]
    )
    series = found[:MOST_SERIES]
    before, after = _points_at(old, series), _points_at(new, series)
    pairs = {each: _comparable(before[each.pk], after[each.pk]) for each in series}
    change_points = defaultdict(list)
    for number, position in ChangePoint.objects.filter(
        series__in=series, kind=Kind.STEP, position__range=_near(pairs.values())
    ).values_list("series", "position"):
        change_points[number].append(position)
    levels = {
        each: read_levels(first, second, change_points[each.pk], each.last_position or 0)
        for each, (first, second) in pairs.items()
        if len(first) and len(second)
    }
    controls = {each.benchmark_key: levels[each] for each in levels if each.framework == label}
    upgrades = upgrade_positions([each.pk for each in levels if each.framework == label])
    first_at, last_at = sorted((old.position or 0, new.position or 0))
    upgraded = {  # so its change says nothing of the machine
        each.benchmark_key
        for each in levels
        if any(first_at < at <= last_at for at in upgrades[each.pk])
    }
    differences = []
    for each, (first, second) in pairs.items():
        if each.framework == label or not len(first) + len(second):
            continue
        own, control = levels.get(each), controls.get(each.benchmark_key)
        limits = rules_for(project.measuring.config, each.case).limits(
            each.metric, exact=each.exact
        )
        differences.append(
            Difference(
                each,
                own.values[0] if own else _last(first),
                own.values[1] if own else _last(second),
                _judge(
                    each,
                    (first, second),
                    own,
                    None if each.benchmark_key in upgraded else control,
                    limits,
                    len(series),
                ),
                limits.threshold,
                reference_change=control.change if control else None,
                stand_ins=", ".join(filter(None, [_stand_in(old, first), _stand_in(new, second)])),
            )
        )
    differences.sort(key=lambda d: (rank_of(d.judgement.verdict), -abs(d.judgement.change or 0)))
    return differences, len(found) > MOST_SERIES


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
    for point in (
        Point.objects.filter(commit=revision.commit, series__in=series) if revision.commit else []
    ):
        record = np.array([(0, point.value, segment_number(point.segment), False)], RECORD)
        found[point.series_id] = np.concatenate([found[point.series_id], record])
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


def _near(pairs: Iterable[tuple[Points, Points]]) -> tuple[int, int]:
    ends = [
        int(at) for pair in pairs for side in pair if len(side) for at in side["position"][[0, -1]]
    ]
    return min(ends, default=0), max(ends, default=0)


def _judge(
    series: Series,
    pair: tuple[Points, Points],
    levels: Levels | None,
    control: Levels | None,
    limits: Limits,
    case_count: int,
) -> Judgement:
    if levels is None:
        return Judgement(Verdict.SKIPPED, 0, reason="one of the commits has no result")
    before, after = (side[-1] for side in pair)
    if before["segment"] != after["segment"]:
        reason = "the driver, recipe, environment or suite changed in between"
        return Judgement(Verdict.INCONCLUSIVE, 0, levels.change, reason=reason)
    if before["position"] == after["position"] != 0:
        return Judgement(Verdict.SKIPPED, 0, reason="nothing was measured in between")
    if series.exact:
        values = float(before["value"]), float(after["value"])
        return judge_exact(*values, limits, higher_is_better=series.higher_is_better)
    old, new = ([[value] for value in level] for level in (levels.before, levels.after))
    judgement = judge_unpaired(
        old, new, limits, case_count, levels.history, higher_is_better=series.higher_is_better
    )
    if not judgement.decided and min(len(old), len(new)) < ENOUGH_PROCESSES:
        return replace(judgement, reason="it rests on a point or two, which may be outliers")
    is_called = judgement.verdict in (Verdict.SLOWER, Verdict.FASTER)
    if (
        is_called
        and control
        and accounts_for(control.log_ratio, levels.log_ratio, limits.threshold)
    ):
        reason = "the reference moved as much, so the machine changed"
        return replace(judgement, verdict=Verdict.INCONCLUSIVE, reason=reason)
    return judgement


def _stand_in(revision: Revision, points: Points) -> str:
    gap = (
        revision.position - int(points["position"][-1]) if revision.position and len(points) else 0
    )
    return f"measured {gap} commit{'s' * (gap > 1)} before {revision.name[:20]}" if gap else ""
