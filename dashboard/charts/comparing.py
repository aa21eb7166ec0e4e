"""What the stored history says has changed between two commits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.config.plans import rules_for
from benchmarks.judging.summary import WORST_FIRST
from benchmarks.judging.verdict import Judgement, Verdict
from dashboard.forges.revisions import Revision
from dashboard.projects.models import Project
from dashboard.results.history import NO_POINTS, RECORD, Points, read_with_lead, segment_number
from dashboard.results.models import Point, Series
from dashboard.uploads.judging import judge_values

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
    """Worst first, and whether some series were left out."""
    label = project.config.reference.label if project.config.reference else None
    wanted = project.series.filter(case__icontains=search).select_related("testbed")
    earliest = min(old.position or 0, new.position or 0)
    found = list(
        wanted.exclude(last_position__lt=earliest).order_by("case", "pk")[: MOST_SERIES + 1]
    )
    series = found[:MOST_SERIES]
    before, after = _points_at(old, series), _points_at(new, series)
    pairs = {each: _comparable(before[each.pk], after[each.pk]) for each in series}
    controls = {each.subject_matter: pairs[each] for each in series if each.framework == label}
    own = [
        each
        for each in series
        if each.framework != label and len(before[each.pk]) + len(after[each.pk])
    ]
    differences = []
    for each in own:
        (first, second), control = pairs[each], controls.get(each.subject_matter)
        judgement = _judge(project, each, first, second, len(own))
        differences.append(
            Difference(
                each,
                _last(first),
                _last(second),
                judgement,
                threshold=rules_for(project.config, each.case).limits(each.metric).threshold,
                reference_change=_change(*control) if control else None,
                stand_ins=", ".join(filter(None, [_stand_in(old, first), _stand_in(new, second)])),
            )
        )
    differences.sort(
        key=lambda d: (WORST_FIRST.index(d.judgement.verdict), -abs(d.judgement.change or 0))
    )
    return differences, len(found) > MOST_SERIES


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
    """Each side cut to one segment: the same one, if both ends have it."""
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


def _change(before: Points, after: Points) -> float | None:
    first, second = _last(before), _last(after)
    return second / first - 1 if first and second else None


def _judge(
    project: Project, series: Series, before: Points, after: Points, family: int
) -> Judgement:
    first, second = _last(before), _last(after)
    if first is None or second is None:
        return Judgement(Verdict.SKIPPED, 0, reason="one of the commits has no result")
    if before["segment"][-1] != after["segment"][-1]:
        reason = "the driver, recipe, environment or suite changed in between"
        return Judgement(Verdict.INCONCLUSIVE, 0, second / first - 1, reason=reason)
    if before["position"][-1] == after["position"][-1] != 0:
        return Judgement(Verdict.SKIPPED, 0, reason="nothing was measured in between")
    history = max(before, after, key=len)["value"].tolist()
    judgement = judge_values(project, series, [[first]], [[second]], history, family)
    if judgement.low is None and judgement.high is None:
        return Judgement(
            Verdict.INCONCLUSIVE, 0, judgement.change, reason="too little history to know the noise"
        )
    return judgement


def _stand_in(revision: Revision, points: Points) -> str:
    gap = (
        revision.position - int(points["position"][-1]) if revision.position and len(points) else 0
    )
    return f"measured {gap} commit{'s' * (gap > 1)} before {revision.name[:20]}" if gap else ""
