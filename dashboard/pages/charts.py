"""The data behind the history charts: one chart for each case and testbed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Max
from django.urls import reverse

from benchmarks.evidence import Side
from dashboard.projects.models import Project
from dashboard.results.models import Point, Result
from dashboard.results.points import metric_values
from dashboard.runs.models import Run

COMMITS_SHOWN = 500


@dataclass
class Chart:
    case: str
    device: str
    metric: str
    lines: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by framework
    proposed: dict[str, Any] | None = None  # a pull request's head, beside the history

    @property
    def data(self) -> dict[str, Any]:
        return {"metric": self.metric, "lines": self.lines, "proposed": self.proposed}


def history_charts(project: Project, metric: str, cases: Sequence[str] = ()) -> list[Chart]:
    return list(_charts(project, metric, cases).values())


def pull_request_charts(run: Run) -> list[Chart]:
    results = list(Result.objects.filter(job__run=run).select_related("job__testbed"))
    history = _charts(run.project, "time", [each.case for each in results]) if results else {}
    charts = []
    for result in results:
        head, testbed = result.outcome.totals.get(Side.HEAD), result.job.testbed
        if head and testbed and Side.HEAD not in result.outcome.broken_sides:
            empty = Chart(result.case, str(testbed), "time")
            chart = history.get((result.case, testbed.pk), empty)
            chart.proposed = {
                "y": metric_values(head)["time"],
                "commit": run.head[:7],
                "subject": run.pull_request.title if run.pull_request else "",
            }
            charts.append(chart)
    return charts


def _charts(project: Project, metric: str, cases: Sequence[str]) -> dict[tuple[str, int], Chart]:
    newest = project.commits.aggregate(newest=Max("position"))["newest"] or 0
    points = Point.objects.filter(
        series__project=project, series__metric=metric, commit__position__gt=newest - COMMITS_SHOWN
    )
    if cases:
        points = points.filter(series__case__in=cases)
    charts: dict[tuple[str, int], Chart] = {}
    subject = project.config.subject.label
    for point in points.select_related("series__testbed", "commit").order_by(
        "commit__position", "pk"
    ):
        series, commit = point.series, point.commit
        if (key := (series.case, series.testbed_id)) not in charts:
            charts[key] = Chart(series.case, str(series.testbed), metric, {subject: []})
        charts[key].lines.setdefault(series.framework, []).append(
            {
                "x": commit.position,
                "y": point.value,
                "commit": commit.sha[:7],
                "subject": commit.subject[:100],
                "segment": point.segment,
                "url": reverse("run", args=[point.run_id]),
            }
        )
    return dict(sorted(charts.items(), key=lambda item: (_by_number(item[0][0]), item[0][1])))


def _by_number(case: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), case)
