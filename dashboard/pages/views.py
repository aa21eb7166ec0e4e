from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required, permission_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.pages.charts import pull_request_charts
from dashboard.pages.comment import write_comment
from dashboard.pages.headline import headline
from dashboard.pages.listing import describe_runs, latest_by_pool, unserved_pools
from dashboard.pages.run_view import view_run
from dashboard.projects.models import Project, PullRequest
from dashboard.results.calibration import describe_calibration
from dashboard.runs import scheduling
from dashboard.runs.models import Run, Testbed

_PAGE_SIZE = 50
_RECENT_RUNS = 15


def projects(request: HttpRequest) -> HttpResponse:
    found = list(Project.objects.select_related("configuration"))
    if len(found) == 1:
        return _project_page(request, found[0])
    return render(request, "projects.html", {"projects": found})


def project(request: HttpRequest, name: str) -> HttpResponse:
    return _project_page(request, get_object_or_404(Project, name=name))


def _project_page(request: HttpRequest, project: Project) -> HttpResponse:
    pulls = project.pull_requests.filter(pk__in=project.runs.values("pull_request"))
    pulls = pulls.order_by("-pushed_at", "-pk").prefetch_related("runs")
    page = Paginator(pulls, _PAGE_SIZE).get_page(request.GET.get("page"))
    recent = list(project.runs.filter(kind=Run.Kind.BRANCH).order_by("-pk")[:_RECENT_RUNS])
    commits = project.commits.filter(sha__in=[run.head for run in recent])
    subjects = dict(commits.values_list("sha", "subject"))
    context = {
        "project": project,
        "page": page,
        "pulls": describe_runs([run for pull in page for run in latest_by_pool(pull.runs.all())]),
        "commits": [(subjects.get(line.run.head, ""), line) for line in describe_runs(recent)],
        "dormant": project.pull_requests.filter(state=PullRequest.State.DORMANT).count(),
        "unserved_pools": unserved_pools(project),
    }
    return render(request, "project.html", context)


def pull_request(request: HttpRequest, name: str, key: str) -> HttpResponse:
    pull = get_object_or_404(PullRequest, project__name=name, key=key)
    runs = list(pull.runs.order_by("-pk"))
    latest = latest_by_pool(runs)
    context = {
        "project": pull.project,
        "pull": pull,
        "sections": [_section(run) for run in latest],
        "earlier": describe_runs([run for run in runs if run not in latest]),
    }
    return render(request, "pull_request.html", context)


def run(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Run, pk=number)
    context = {
        "project": found.project,
        "commit": found.project.commits.filter(sha=found.head).first(),
        "section": _section(found),
    }
    return render(request, "run.html", context)


def _section(run: Run) -> dict[str, Any]:
    view = view_run(run)
    section = {
        "run": run,
        "view": view,
        "headline": headline(view),
        "jobs": run.jobs.select_related("worker"),
    }
    if run.pull_request_id:
        section["comment"] = write_comment(view, settings.PACELINE_URL)
        section["charts"] = pull_request_charts(run)
    return section


def comment_source(request: HttpRequest, number: int) -> HttpResponse:
    view = view_run(get_object_or_404(Run, pk=number))
    markdown = write_comment(view, settings.PACELINE_URL).markdown
    return HttpResponse(markdown, content_type="text/plain; charset=utf-8")


@require_POST
@login_required
@permission_required("runs.change_run", raise_exception=True)
def rerun(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=number)
    try:
        run = scheduling.rerun(run, request.user.pk)
        messages.success(request, f"Run {run.pk} is queued. It adds to the evidence so far.")
    except scheduling.CannotRerun as refusal:
        messages.error(request, str(refusal))
    return redirect(run.pull_request or run)


def testbed(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Testbed, pk=number)
    calibrations = found.calibrations.select_related("run__project").order_by("-pk")[:_PAGE_SIZE]
    projects = Project.objects.filter(runs__jobs__testbed=found).distinct()
    context = {
        "testbed": found,
        "summaries": [(each, describe_calibration(found, each.pk)) for each in projects],
        "calibrations": calibrations,
    }
    return render(request, "testbed.html", context)
