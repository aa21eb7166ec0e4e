"""The default branch over time."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.pages.access import named_project
from dashboard.pages.charts import COMMITS_SHOWN, history_charts
from dashboard.results.models import Series


def page(request: HttpRequest, name: str) -> HttpResponse:
    project = named_project(request, name)
    metric, cases = request.GET.get("metric", "time"), request.GET.getlist("case")
    if metric not in Series.Metric.values:
        raise Http404
    context = {
        "project": project,
        "metric": metric,
        "cases": cases,
        "charts": history_charts(project, metric, cases),
        "commits_shown": COMMITS_SHOWN,
    }
    return render(request, "history.html", context)
