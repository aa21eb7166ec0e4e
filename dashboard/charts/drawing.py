"""The JSON that `static/charts.js` draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models.functions import Left

from benchmarks.history.steps import noise
from benchmarks.reports import figures
from dashboard.alerts.models import Kind, Step
from dashboard.charts.lines import Line
from dashboard.charts.thinning import thin
from dashboard.projects.models import Project

_MOST_MARKS = 150
_NOISE_POINTS = 1000
_BAND_DEVIATIONS = 2
_CAUSES: dict[str, str] = {
    Step.Cause.MACHINE: "the reference moved too, so the machine changed",
    Step.Cause.IMPORTED: "in imported results",
}
_NEW_SEGMENT = "New driver, recipe, environment or suite"


def chart_data(project: Project, lines: Sequence[Line], *, relative: bool) -> dict[str, Any]:
    marks = _step_marks(lines)
    for line in lines:
        marks = _segment_marks(line) | marks
    drawn = [_draw(line, [position for position, _ in marks]) for line in lines]
    positions = sorted({position for line in drawn for position in line["x"]})
    commits = project.commits.filter(position__in=positions).order_by()
    if positions and positions[-1] - positions[0] < 2 * len(positions):  # far cheaper to ask for
        commits = project.commits.filter(position__range=(positions[0], positions[-1]))
    columns = ("position", "committed_at", Left("sha", 12), Left("subject", 80))
    return {
        "unit": "×" if relative else lines[0].series.unit if lines else "",
        "lines": drawn,
        "marks": [
            {"x": x, "kind": kind, "text": text} for (x, kind), text in sorted(marks.items())
        ],
        "commits": {
            position: [sha, int(at.timestamp()), subject]
            for position, at, sha, subject in commits.values_list(*columns)
        },
    }


def _draw(line: Line, marked: Sequence[int]) -> dict[str, Any]:
    points = line.points
    values = np.ascontiguousarray(points["value"])
    indices, levels = thin(values, np.searchsorted(points["position"], marked).tolist())
    shown = points[indices]
    return {
        "label": line.label,
        "reference": line.is_reference,
        "count": len(points),
        "x": shown["position"].tolist(),
        "y": shown["value"].tolist(),
        "segment": np.unique(shown["segment"], return_inverse=True)[1].tolist(),
        "imported": np.flatnonzero(shown["imported"]).tolist(),
        "level": np.nan_to_num(levels).tolist(),
        "noise": min(0.9, _BAND_DEVIATIONS * noise(values[-_NOISE_POINTS:])),
    }


def _segment_marks(line: Line) -> dict[tuple[int, str], str]:
    segments, positions = line.points["segment"], line.points["position"]
    changes = np.flatnonzero(segments[1:] != segments[:-1]) + 1
    _, firsts = np.unique(segments[changes], return_index=True)
    return {
        (int(positions[index]), "machine"): _NEW_SEGMENT
        for index in changes[firsts][-_MOST_MARKS:]
        if segments[index] != segments[0]
    }


def _step_marks(lines: Sequence[Line]) -> dict[tuple[int, str], str]:
    spans = [line.points["position"][[0, -1]] for line in lines if len(line.points)]
    if not spans:
        return {}
    steps = Step.objects.filter(
        series__in=[line.series.pk for line in lines if not line.is_reference or len(lines) == 1],
        position__range=(int(np.min(spans)), int(np.max(spans))),
    )
    columns = ("position", "kind", "cause", "before", "after", "alert", "alert__status")
    rows = sorted(
        steps.values_list(*columns), key=lambda r: (r[5] is None, min(r[3], r[4]) / max(r[3], r[4]))
    )
    marks = {}
    for position, kind, cause, before, after, alert, status in reversed(rows[:_MOST_MARKS]):
        text = (
            f"{'Drift' if kind == Kind.DRIFT else 'Step'} of {figures.percent(after / before - 1)}"
        )
        if alert:
            marks[position, "alert"] = f"{text}: alert {alert}, {status}"
        else:
            name = "machine" if cause == Step.Cause.MACHINE else "step"
            marks[position, name] = f"{text}: {_CAUSES[cause]}" if cause in _CAUSES else text
    return marks
