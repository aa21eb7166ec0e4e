"""The charts, their data, and the commit behind a point."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pydantic_core
from django.db.models import QuerySet, prefetch_related_objects
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from benchmarks.metrics.built_in import TIME
from benchmarks.metrics.registry import METRICS
from dashboard.reports.charts.choosing import MOST_LINES, Chart, group, natural_order
from dashboard.reports.charts.drawing import chart_data
from dashboard.reports.charts.filtering import SeriesFilter
from dashboard.reports.charts.lines import Line, read_lines
from dashboard.services.git.revisions import UnknownRevision, find_revision
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Run, Testbed
from dashboard.storage.sql import among, find
from dashboard.web.access import named_project, show
from dashboard.web.paging import page_of, whole_number

_CHARTS_A_PAGE = 18
_ROWS_A_PAGE = 100
_MOST_SERIES = 600  # beyond these, the search narrows it down
_MOST_CHOICES = 60
_reading_every_point = threading.Lock()


def charts(request: HttpRequest, name: str) -> HttpResponse:
    project, query = named_project(request, name), request.GET
    branch, branches = (
        query.get("branch", ""),
        list(project.release_branches.values_list("name", flat=True)),
    )
    if branch not in ("", *branches):
        raise Http404
    charted = project.series.filter(branch=branch).exclude(last_position=None)
    metrics = sorted(
        set(charted.values_list("metric", flat=True).distinct()), key=lambda m: (m != "time", m)
    )
    metric = query.get("metric") or next(iter(metrics), TIME.name)
    if metric not in [*metrics, *METRICS]:
        raise Http404
    search = query.get("q", "")
    offered = SeriesFilter(branch, metric, search).apply(project).exclude(last_position=None)
    ticked = query.getlist("case"), _numbers(query, "testbed"), query.getlist("framework")
    wanted = SeriesFilter(branch, metric, search, *ticked)
    wanted = wanted.for_relative_speed(project) if query.get("y") == "relative" else wanted
    chosen = wanted.apply(project).exclude(last_position=None).select_related("testbed")
    found = list(chosen.defer("params").order_by("case", "pk")[: _MOST_SERIES + 1])
    grouped = group(found[:_MOST_SERIES], overlay=bool(query.get("overlay")))
    context: dict[str, Any] = {"page": page_of(request, grouped, _CHARTS_A_PAGE)}
    if query.get("view") == "table" and grouped:
        with _turn_to_read(query):
            context = _table(request, project, grouped[0])
    return show(
        request,
        "history.html",
        project,
        steered=_kept(query, "x", "y", "from", "to", "q", "framework") or "x=",
        branch=branch,
        branches=branches,
        metric=metric,
        metrics=metrics,
        choices=_choices(offered, query),
        chart_count=len(grouped),
        has_history=bool(metrics),
        is_cut=len(found) > _MOST_SERIES,
        export=_kept(query, "branch", "q", "case", "testbed", "from", "to")
        + "&"
        + urlencode({"metric": metric, "framework": sorted(wanted.frameworks)}, doseq=True),
        **context,
    )


def data(request: HttpRequest, name: str) -> HttpResponse:
    project, numbers = named_project(request, name), _numbers(request.GET, "series")[:MOST_LINES]
    series = find(Series, f"project_id = %s AND id {among(numbers)}", project.pk)
    if len({each.testbed_id for each in series}) > 1:  # only then do the labels name them
        prefetch_related_objects(series, "testbed")
    relative = request.GET.get("y") == "relative"
    with _turn_to_read(request.GET) if relative else nullcontext():
        lines = _lines(request.GET, project, series, may_outline=True)
        content = chart_data(project, lines, relative=relative)
    return HttpResponse(pydantic_core.to_json(content), content_type="application/json")


def commit(request: HttpRequest, name: str, sha: str) -> HttpResponse:
    project = named_project(request, name)
    try:
        revision = find_revision(project, sha)
    except UnknownRevision:
        raise Http404 from None
    if not (found := revision.commit):
        return redirect(f"{project.get_absolute_url()}compare/?to={revision.sha}")
    position = found.position or 0
    alerts = project.alerts.filter(since__position__lt=position, until__position__gte=position)
    points = found.point_set.select_related("series__testbed").order_by("series__case", "series")
    return show(
        request,
        "commit.html",
        project,
        commit=found,
        pull=found.find_pull_request(),
        runs=Run.with_imported.filter(project=project, head=found.sha).order_by("-pk")[:20],
        uploads=project.uploads.filter(head=found.sha).order_by("-pk")[:20],
        alerts=alerts.select_related("since", "until")[:20] if position else [],
        branches=found.release_branches.all(),
        tags=project.tags.filter(sha=found.sha),
        page=page_of(request, points, _ROWS_A_PAGE),
    )


def _numbers(query: QueryDict, key: str) -> list[int]:
    return [number for text in query.getlist(key) if (number := whole_number(text))]


def _kept(query: QueryDict, *keys: str) -> str:
    """The part of a query string that a link passes on."""
    return urlencode([(key, value) for key in keys for value in query.getlist(key) if value])


def _choices(series: QuerySet[Series], query: QueryDict) -> list[dict[str, Any]]:
    def distinct(key: str) -> list[Any]:
        return list(series.order_by(key).values_list(key, flat=True).distinct()[:_MOST_CHOICES])

    cases = sorted({*distinct("case"), *query.getlist("case")}, key=natural_order)
    options = {
        "case": [(case, case) for case in cases],
        "testbed": [
            (str(each.pk), str(each)) for each in Testbed.objects.filter(pk__in=distinct("testbed"))
        ],
        "framework": [(name, name) for name in distinct("framework")],
    }
    return [
        {"key": key, "options": listed, "chosen": query.getlist(key)}
        for key, listed in options.items()
        if len(listed) > 1 or query.getlist(key)
    ]


def _turn_to_read(query: QueryDict) -> AbstractContextManager[object]:
    """A lock for reads of a whole history without outlines, to bound a process's memory."""
    return _reading_every_point if query.get("from") else nullcontext()


def _lines(
    query: QueryDict, project: Project, series: list[Series], *, may_outline: bool = False
) -> list[Line]:
    first, last = whole_number(query.get("from")), whole_number(query.get("to"))
    return read_lines(
        project, series, first, last, relative=query.get("y") == "relative", may_outline=may_outline
    )


def _table(request: HttpRequest, project: Project, chart: Chart) -> dict[str, Any]:
    """The context of a chart's table view: every point, newest first."""
    lines = _lines(request.GET, project, list(chart.series))
    is_measured = np.zeros(max(each.last_position or 0 for each in chart.series) + 1, bool)
    for line in lines:
        is_measured.put(line.points["position"], True, mode="clip")
    positions = np.flatnonzero(is_measured)
    page = page_of(request, range(len(positions) - 1, -1, -1), _ROWS_A_PAGE)
    shown = positions[page.rows].tolist()
    span = [shown[-1], shown[0] + 1] if shown else [0, 0]
    on_page = (line.points[slice(*line.points["position"].searchsorted(span))] for line in lines)
    values = [dict(own[["position", "value"]].tolist()) for own in on_page]
    commits = project.commits_on(chart.series[0].branch).filter(at__in=shown).order_by("-at")
    return {
        "page": page,
        "table": chart,
        "commits_url": f"{project.get_absolute_url()}commits/",
        "unit": "×" if request.GET.get("y") == "relative" else chart.series[0].unit,
        "headings": [line.label for line in lines],
        "rows": [(each, [line.get(each.place) for line in values]) for each in commits],
    }
