from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required, permission_required
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.automerge.timeline import note
from dashboard.pages.access import may_see, named_project, require_sight
from dashboard.pages.charts import pull_request_charts
from dashboard.pages.comment import write_comment
from dashboard.pages.headline import headline
from dashboard.pages.listing import describe_pulls, describe_runs
from dashboard.pages.pull_comment import write_pull_comment
from dashboard.pages.pull_view import view_pull
from dashboard.pages.run_view import view_run
from dashboard.projects.models import Project, PullRequest
from dashboard.results.calibration import describe_calibration
from dashboard.runs import scheduling
from dashboard.runs.models import Run, Testbed
from dashboard.runs.outlook import unserved_pools
from dashboard.runs.pulls import present_runs

_PAGE_SIZE = 50
_RECENT_RUNS = 15
_TIMELINE_SHOWN = 200


def projects(request: HttpRequest) -> HttpResponse:
    found = [p for p in Project.objects.select_related("configuration") if may_see(request, p)]
    if len(found) == 1:
        return _project_page(request, found[0])
    has_hidden = Project.objects.count() > len(found)
    return render(request, "projects.html", {"projects": found, "has_hidden": has_hidden})


def project(request: HttpRequest, name: str) -> HttpResponse:
    return _project_page(request, named_project(request, name))


def _project_page(request: HttpRequest, project: Project) -> HttpResponse:
    measured = Q(pk__in=project.runs.values("pull_request"))
    pulls = project.pull_requests.filter(measured | Q(tracked__isnull=False))
    pulls = pulls.exclude(hold=PullRequest.Hold.DORMANT).select_related("standing", "preview")
    pulls = pulls.order_by("-pushed_at", "-pk").prefetch_related("runs")
    dormant = Q(state=PullRequest.State.DORMANT) | Q(hold=PullRequest.Hold.DORMANT, state="open")
    page = Paginator(pulls, _PAGE_SIZE).get_page(request.GET.get("page"))
    recent = list(project.runs.filter(kind=Run.Kind.BRANCH).order_by("-pk")[:_RECENT_RUNS])
    commits = project.commits.filter(sha__in=[run.head for run in recent])
    subjects = dict(commits.values_list("sha", "subject"))
    context = {
        "project": project,
        "page": page,
        "pulls": describe_pulls(page),
        "commits": [(subjects.get(line.run.head, ""), line) for line in describe_runs(recent)],
        "dormant": project.pull_requests.filter(dormant).count(),
        "unserved_pools": unserved_pools(project),
    }
    return render(request, "project.html", context)


def pull_request(request: HttpRequest, name: str, key: str) -> HttpResponse:
    pull = get_object_or_404(named_project(request, name).pull_requests, key=key)
    runs = list(pull.runs.filter(kind=Run.Kind.PULL_REQUEST).order_by("-pk"))
    latest, view = [] if pull.hold else present_runs(pull, runs), view_pull(pull)
    errors = pull.project.refreshes.filter(key=key).values_list("error", flat=True)
    context = {
        "project": pull.project,
        "pull": pull,
        "view": view,
        "comment": write_pull_comment(view, commands=bool(pull.project.config.github)),
        "timeline": pull.timeline.order_by("-pk")[:_TIMELINE_SHOWN],
        "refresh_error": errors.first(),
        "sections": [_section(run) for run in latest],
        "earlier": describe_runs([run for run in runs if run not in latest]),
    }
    return render(request, "pull_request.html", context)


def run(request: HttpRequest, number: int) -> HttpResponse:
    found = _run(request, number)
    if found.kind == Run.Kind.DOCS and found.pull_request:
        return redirect(found.pull_request)
    context = {
        "project": found.project,
        "commit": found.project.commits.filter(sha=found.head).first(),
        "section": _section(found),
    }
    return render(request, "run.html", context)


def _run(request: HttpRequest, number: int) -> Run:
    found = get_object_or_404(Run, pk=number)
    require_sight(request, found.project)
    return found


def _section(run: Run) -> dict[str, Any]:
    view = view_run(run)
    section = {
        "run": run,
        "view": view,
        "headline": headline(view),
        "jobs": run.jobs.select_related("worker"),
    }
    if run.pull_request_id:
        section["charts"] = pull_request_charts(run)
    return section


def comment_source(request: HttpRequest, number: int) -> HttpResponse:
    view = view_run(_run(request, number))
    markdown = write_comment(view, settings.PACELINE_URL).markdown
    return HttpResponse(markdown, content_type="text/plain; charset=utf-8")


@require_POST
@login_required
@permission_required("runs.change_run", raise_exception=True)
def rerun(request: HttpRequest, number: int) -> HttpResponse:
    run = _run(request, number)
    try:
        run = scheduling.rerun(run, request.user.pk)
        if run.pull_request:
            note(run.pull_request, f"Asked for run {run.pk}", actor=request.user.get_username())
        messages.success(request, f"Run {run.pk} is queued. It adds to the evidence so far.")
    except scheduling.CannotRerun as refusal:
        messages.error(request, str(refusal))
    return redirect(run.pull_request or run)


def testbed(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Testbed, pk=number)
    users = Project.objects.filter(runs__jobs__testbed=found).distinct()
    projects = [project for project in users if may_see(request, project)]
    calibrations = found.calibrations.filter(run__project__in=projects)
    calibrations = calibrations.select_related("run__project").order_by("-pk")[:_PAGE_SIZE]
    context = {
        "testbed": found,
        "summaries": [(each, describe_calibration(found, each.pk)) for each in projects],
        "calibrations": calibrations,
    }
    return render(request, "testbed.html", context)
