"""Where each case stands now, against the reference and against its recent past."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Subquery

from benchmarks.judging.counts import lift_for
from benchmarks.records.verdict import relative_change
from dashboard.reports.charts.choosing import natural_order
from dashboard.services.results.history import Points, read_with_lead
from dashboard.services.results.points import upgrade_positions
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import OF_SPEED, Series

MOST_SUMMARIES = 30
RECENT_POINTS = 60
_LEVEL_POINTS = 3
_WIDTH, _HEIGHT = 120, 26
_LEAST_RANGE = 0.1  # so that a sparkline of pure noise looks flat


@dataclass(frozen=True)
class CaseSummary:
    series: Series
    now: float
    reference: float | None
    change: float | None  # over the sparkline, if that lies in one segment
    sparkline: str  # an SVG polyline's points
    behind: int  # commits since its last point

    @property
    def relative_speed(self) -> float | None:
        if not (self.reference and self.now):
            return None
        return (
            self.now / self.reference if self.series.higher_is_better else self.reference / self.now
        )


def summarise_cases(project: Project) -> list[CaseSummary]:
    """A summary of each case, most recently measured testbed first, so retired ones go last."""
    label = project.config.reference.label if project.config.reference else None
    placed = project.commits.exclude(position=None).order_by("-position").values("position")
    charted = project.series.filter(branch="").exclude(last_position=None).select_related("testbed")
    charted = charted.exclude(framework__in=list(project.config.all_references)[1:])
    charted = charted.annotate(tip=Subquery(placed[:1]))
    timed = charted.filter(OF_SPEED).order_by("-last_position", "case", "pk")
    found = list(timed[: 2 * MOST_SUMMARIES] or charted[:MOST_SUMMARIES])
    points = read_with_lead(
        {each.pk: (each.last_position or 0) + 1 for each in found}, RECENT_POINTS
    )
    theirs = [each for each in found if each.framework == label]
    upgrades = upgrade_positions([each.pk for each in theirs])
    controls = {
        each.benchmark_key: own[own["position"] >= max(upgrades[each.pk], default=0)]
        for each in theirs
        for own in [points[each.pk]]
    }
    own = [each for each in found if each.framework != label and len(points[each.pk])][
        :MOST_SUMMARIES
    ]
    testbeds = list(dict.fromkeys(each.testbed_id for each in own))
    own.sort(key=lambda each: (testbeds.index(each.testbed_id), natural_order(each.case)))
    tip = vars(found[0])["tip"] or 0 if found else 0
    return [
        _summarise(each, points[each.pk], controls.get(each.benchmark_key), tip) for each in own
    ]


def _summarise(series: Series, points: Points, control: Points | None, tip: int) -> CaseSummary:
    alike = points["value"][points["segment"] == points["segment"][-1]].tolist()
    now = _level(alike[-_LEVEL_POINTS:])
    has_past = len(alike) == len(points) >= 2 * _LEVEL_POINTS and all(alike[:_LEVEL_POINTS])
    theirs = (
        []
        if control is None
        else control["value"][control["segment"] == points["segment"][-1]].tolist()
    )
    return CaseSummary(
        series,
        now,
        reference=_level(theirs[-_LEVEL_POINTS:]) if theirs else None,
        change=relative_change(_level(alike[:_LEVEL_POINTS]), now) if has_past else None,
        sparkline=_sparkline(points),
        behind=tip - (series.last_position or 0),
    )


def _level(values: list[float]) -> float:
    """The median of the values if there are enough to outvote an outlier, or else the newest."""
    return sorted(values)[len(values) // 2] if len(values) == _LEVEL_POINTS else values[-1]


def _sparkline(points: Points) -> str:
    logs = np.log(np.resize(points["value"] + lift_for(points["value"]), max(2, len(points))))
    heights = (logs - (logs.max() + logs.min()) / 2) / max(np.ptp(logs), _LEAST_RANGE)
    ys = ((0.5 - heights) * (_HEIGHT - 2) + 1).round().astype(int).tolist()
    xs = np.linspace(0, _WIDTH, len(logs)).round().astype(int).tolist()
    return " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
