"""The JSON that `static/charts.js` draws."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from django.db import connection

from benchmarks.change_points.detection import noise
from benchmarks.reports import figures
from dashboard.reports.charts.lines import Line
from dashboard.reports.charts.thinning import BUCKETS, thin
from dashboard.services.results.segments import describe_changes
from dashboard.storage.alerts.models import ChangePoint, Kind
from dashboard.storage.projects.models import Project
from dashboard.storage.sql import among, batches, select

_Place = tuple[int, str]  # a mark's position and kind
_MOST_MARKS = 150
_BAND_DEVIATIONS = 2
_CAUSES: dict[str, str] = {
    ChangePoint.Cause.MACHINE: "the reference moved too, so the machine changed",
    ChangePoint.Cause.IMPORTED: "in imported results",
}


def chart_data(project: Project, lines: Sequence[Line], *, relative: bool) -> dict[str, Any]:
    marks = _change_point_marks(lines)
    for key, text in [*_segment_marks(project, lines), *_other_marks(project, lines)]:
        marks[key] = text if text in marks.get(key, text) else f"{text}. {marks[key]}"
    marked = [position for position, _ in marks]
    drawn = [_draw(line, marked, 2 * BUCKETS // max(2, len(lines))) for line in lines]
    positions = sorted({*marked, *(position for line in drawn for position in line["x"])})
    return {
        "unit": "×" if relative else lines[0].series.unit if lines else "",
        "lines": drawn,
        "marks": [
            {"x": x, "kind": kind, "text": text} for (x, kind), text in sorted(marks.items())
        ],
        "commits": _commits(project, lines[0].series.branch if lines else "", positions),
    }


def _commits(project: Project, branch: str, positions: Sequence[int]) -> dict[int, list[Any]]:
    if branch:
        return {
            each.place: [each.sha[:12], int(each.committed_at.timestamp()), each.subject[:50]]
            for each in project.commits_on(branch).filter(at__in=positions)
        }
    is_postgresql = connection.vendor == "postgresql"
    date = "date_part('epoch', committed_at)" if is_postgresql else "strftime('%%s', committed_at)"
    # Given one long list, PostgreSQL would read all commits in place of its index.
    wanted = [among(some) for some in batches(positions)] or [among([])]
    if positions and positions[-1] - positions[0] < 2 * len(positions):
        wanted = [f"BETWEEN {positions[0]:d} AND {positions[-1]:d}"]  # one scan of the index
    query = (
        f"SELECT position, substr(sha, 1, 12), CAST({date} AS BIGINT), substr(subject, 1, 50) "
        "FROM projects_commit WHERE project_id = %s AND position "
    )
    rows = select(" UNION ALL ".join(query + each for each in wanted), *[project.pk] * len(wanted))
    return {position: rest for position, *rest in sorted(rows)}


def _draw(line: Line, marked: Sequence[int], buckets: int) -> dict[str, Any]:
    points = line.points
    values, positions = (np.ascontiguousarray(points[name]) for name in ("value", "position"))
    indices, levels = thin(values, np.searchsorted(positions, marked).tolist(), buckets)
    shown = points[indices]
    return {
        "label": line.label,
        "reference": line.is_reference,
        "count": line.count,
        "x": shown["position"].tolist(),
        "y": shown["value"].tolist(),
        "segment": np.unique(shown["segment"], return_inverse=True)[1].tolist(),
        "imported": np.flatnonzero(shown["imported"]).tolist(),
        "level": levels.tolist(),
        "noise": min(0.9, _BAND_DEVIATIONS * noise(line.recent["value"])),
    }


def _segment_marks(project: Project, lines: Sequence[Line]) -> Iterator[tuple[_Place, str]]:
    starts: dict[tuple[int, int], int] = {}
    for line in lines:
        segments, positions = line.points["segment"], line.points["position"]
        changes = np.flatnonzero(segments[1:] != segments[:-1]) + 1
        _, firsts = np.unique(segments[changes], return_index=True)
        for index in changes[firsts][-_MOST_MARKS:]:
            if segments[index] != segments[0]:
                pair, at = (int(segments[index - 1]), int(segments[index])), int(positions[index])
                starts[pair] = min(at, starts.get(pair, at))
    described = describe_changes(project, starts) if starts else {}
    for pair, position in starts.items():
        yield (position, "machine"), f"New segment: {described[pair]}"


def _other_marks(project: Project, lines: Sequence[Line]) -> Iterator[tuple[_Place, str]]:
    """The upgrades of a reference, and where a release branch forks."""
    spans = [line.points["position"][[0, -1]] for line in lines if len(line.points)]
    if not spans:
        return
    series = lines[0].series
    if project.config.reference:
        rows = select(
            "SELECT DISTINCT position, theirs.framework, earlier, version "
            "FROM results_referenceversion JOIN results_series theirs ON theirs.id = series_id "
            "JOIN results_series ours "
            'ON (ours.project_id, ours."case", ours.testbed_id, ours.branch)'
            ' = (theirs.project_id, theirs."case", theirs.testbed_id, theirs.branch) '
            f"WHERE ours.id {among(line.series.pk for line in lines)} AND earlier <> '' "
            "AND position BETWEEN %s AND %s ORDER BY position",
            int(np.min(spans)),
            int(np.max(spans)),
        )
        for position, framework, earlier, version in rows[-_MOST_MARKS:]:
            yield (position, "machine"), f"{framework} {earlier} to {version}"
    for branch in project.release_branches.filter(name=series.branch) if series.branch else []:
        text = f"{branch} forks from {project.config.default_branch}"
        yield (branch.fork_position, "step"), text


def _change_point_marks(lines: Sequence[Line]) -> dict[tuple[int, str], str]:
    spans = [line.points["position"][[0, -1]] for line in lines if len(line.points)]
    if not spans:
        return {}
    marked = [line.series.pk for line in lines if not line.is_reference or len(lines) == 1]
    rows = select(
        'SELECT position, step.kind, cause, "before", "after", alert_id, status '
        "FROM alerts_step step LEFT JOIN alerts_alert alert ON alert.id = alert_id "
        f"WHERE series_id {among(marked)} AND position BETWEEN %s AND %s "
        # Alerts come first, and then the largest.
        'ORDER BY alert_id IS NULL, abs("after" - "before") / ("after" / 2 + "before" / 2) DESC '
        f"LIMIT {_MOST_MARKS:d}",
        int(np.min(spans)),
        int(np.max(spans)),
    )
    marks = {}
    for position, kind, cause, before, after, alert, status in reversed(rows):
        change = figures.percent_between(before, after)
        text = f"{'Drift' if kind == Kind.DRIFT else 'Change'} {'of ' * bool(before)}{change}"
        if alert:
            marks[position, "alert"] = f"{text}: alert {alert}, {status}"
        else:
            name = "machine" if cause == ChangePoint.Cause.MACHINE else "step"
            marks[position, name] = f"{text}: {_CAUSES[cause]}" if cause in _CAUSES else text
    return marks
