"""The list of projects, and each one's overview."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from benchmarks.records.verdict import BASE_BROKEN, Verdict
from dashboard.reports.charts.overview import MOST_SUMMARIES, RECENT_POINTS, summarise_cases
from dashboard.reports.listing import describe_pulls, listed_pulls
from dashboard.reports.pool_view import queue_health
from dashboard.services.alerts.watching import branch_breakages
from dashboard.services.queue.estimates import unserved_pools
from dashboard.services.results.relative import has_goals, relative_speeds
from dashboard.services.roles import projects_of
from dashboard.storage.alerts.models import NEWEST_FIRST, UNRESOLVED
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import BAD_VERDICTS, Run
from dashboard.web.access import named_project, show

_SHOWN = 8


def home(request: HttpRequest) -> HttpResponse:
    visible = projects_of(request.user)
    real = [project for project in visible if not project.why_inactive] or visible
    if len(real) == 1:
        return _overview(request, real[0], [each for each in visible if each != real[0]])
    return render(request, "projects.html", {"projects": visible})


def project_list(request: HttpRequest) -> HttpResponse:
    return render(request, "projects.html", {"projects": projects_of(request.user)})


def overview(request: HttpRequest, name: str) -> HttpResponse:
    return _overview(request, named_project(request, name), [])


def _overview(request: HttpRequest, project: Project, others: list[Project]) -> HttpResponse:
    opened = listed_pulls(project).filter(state=PullRequest.State.OPEN)
    bad = Q(verdict__in=BAD_VERDICTS)
    pulls = [*opened.filter(bad)[:_SHOWN], *opened.exclude(bad)[:_SHOWN]]
    alerts = project.alerts.filter(status__in=UNRESOLVED)
    newest = list(project.runs.filter(kind=Run.Kind.BRANCH, branch="").order_by("-pk")[:_SHOWN])
    runs = list({(run.head, run.pool): run for run in reversed(newest)}.values())
    commits = {
        each.sha: each for each in project.commits.filter(sha__in=[run.head for run in runs])
    }
    runs.sort(key=lambda run: -(commits[run.head].position or 0) if run.head in commits else 0)
    rows = summarise_cases(project)
    counts = opened.aggregate(
        open=Count("pk"),
        bad=Count("pk", filter=bad),
        baseless=Count("pk", filter=Q(verdict=BASE_BROKEN)),
    )
    may_be_broken = counts["baseless"] or any(run.verdict == Verdict.BROKEN for run in newest)
    return show(
        request,
        "project.html",
        project,
        live=True,
        others=others,
        summaries=rows,
        standings=relative_speeds(project)
        if has_goals(project) or project.config.references
        else [],
        more_summaries=len(rows) == MOST_SUMMARIES,
        recent_points=RECENT_POINTS,
        alerts=alerts.select_related("since", "until").order_by(NEWEST_FIRST)[:_SHOWN],
        alert_count=alerts.count(),
        bad_count=counts["bad"],
        pulls=describe_pulls(pulls),
        shown_count=len(pulls),
        open_count=counts["open"],
        breakages=branch_breakages(project) if may_be_broken else [],
        commits=[(commits.get(run.head), run) for run in runs],
        queue=queue_health(project),
        unserved_pools=unserved_pools(project),
    )


def badge(request: HttpRequest, name: str) -> HttpResponse:
    count = named_project(request, name).alerts.filter(status__in=UNRESOLVED).count()
    return HttpResponse(
        render_to_string("badge.svg", {"count": count}), content_type="image/svg+xml"
    )
