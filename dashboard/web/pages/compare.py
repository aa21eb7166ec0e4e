"""Any two commits side by side, and the bisection of what lies between them."""

from collections import Counter
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse

from dashboard.reports.charts.choosing import natural_order
from dashboard.reports.charts.comparing import compare
from dashboard.reports.compare_text import write_comparison
from dashboard.reports.drawings import scale_for
from dashboard.services import actions
from dashboard.services.alerts.bisecting import bisect_between, judged_metrics
from dashboard.services.audit import Actor
from dashboard.services.git.revisions import Revision, UnknownRevision, find_revision
from dashboard.services.queue.estimates import measurable_cases
from dashboard.storage.alerts.models import Alert
from dashboard.storage.projects.models import Commit, Project, Role
from dashboard.storage.runs.models import Run, State
from dashboard.web.access import action, named_project, show
from dashboard.web.pages.runs import describe_run
from dashboard.web.paging import page_of

_SHOWN = 30
_ROWS_A_PAGE = 100


def compare_page(request: HttpRequest, name: str) -> HttpResponse:
    project = named_project(request, name)
    tags = list(project.tags.order_by("-dated", "-name").values_list("name", flat=True)[:_SHOWN])
    names = _names(request, project, tags)
    context: dict[str, Any] = {"names": names, "tags": tags}
    try:
        context |= _compare(request, project, names) if names[0] else {}
    except UnknownRevision as problem:
        context["problem"] = str(problem)
    return show(request, "compare.html", project, **context)


def markdown(request: HttpRequest, name: str) -> HttpResponse:
    project, kind = named_project(request, name), "text/plain; charset=utf-8"
    tags = list(project.tags.order_by("-dated", "-name").values_list("name", flat=True)[:1])
    try:
        old, new = (find_revision(project, each) for each in _names(request, project, tags))
    except UnknownRevision as problem:
        return HttpResponse(f"{problem}\n", content_type=kind, status=404)
    views = [describe_run(run)["view"] for run in _paired_runs(project, old, new)]
    differences = compare(project, old, new, request.GET.get("q", "").strip())
    text = write_comparison(old, new, views, differences, settings.PACELINE_URL)
    return HttpResponse(text, content_type=kind)


@action
def measure(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    old, new = (request.POST.get(key, "") for key in ("from", "to"))
    return actions.start(Actor.of(request), project, new, old)[1], ""


@action
def bisect(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    fields = (request.POST.get(key, "") for key in ("from", "to", "case", "pool", "metric"))
    bisection = bisect_between(Actor.of(request), project, *fields)
    return "The bisection goes on whenever a worker is idle.", bisection.get_absolute_url()


def _names(request: HttpRequest, project: Project, tags: list[str]) -> tuple[str, str]:
    """The two revisions to compare: by default, the newest tag and the default branch."""
    old = request.GET.get("from") or next(iter(tags), "")
    return old, request.GET.get("to") or project.config.default_branch


def _compare(request: HttpRequest, project: Project, names: tuple[str, str]) -> dict[str, Any]:
    old, new = (find_revision(project, name) for name in names)
    differences = compare(project, old, new, request.GET.get("q", "").strip())
    chosen = request.GET.get("verdict")
    page = page_of(request, [d for d in differences if chosen in (None, "", d.word)], _ROWS_A_PAGE)
    runs = _paired_runs(project, old, new)
    context: dict[str, Any] = {}
    if old.position and new.position:
        first, last = sorted((old.position, new.position))
        context["window"] = f"&from={max(1, first - 20)}&to={last + 20}"
        context["alerts"] = _alerts_between(project, first, last)
        context["commits"] = project.commits.filter(
            position__gt=first, position__lte=last
        ).order_by("-position")[:_SHOWN]
        context["distance"], context["is_backwards"] = last - first, new.position < old.position
    return context | {
        "old": old,
        "new": new,
        "differences": differences,
        "page": page,
        "metrics": judged_metrics(project),
        "counts": list(Counter(each.word for each in differences).items()),
        "scale": scale_for([each.judgement for each in page.rows]),
        "sections": [describe_run(run) for run in runs],
        "live": any(run.unfinished for run in runs),
        "cases": lambda: _bisectable_cases(project),  # only a maintainer's page asks
    }


def _paired_runs(project: Project, old: Revision, new: Revision) -> list[Run]:
    """Each pool's newest run of these two commits."""
    runs = project.runs.filter(head=new.sha, base=old.sha, only_case="")
    runs = runs.exclude(state=State.CANCELLED).exclude(
        kind__in=[Run.Kind.DOCS, Run.Kind.CALIBRATION]
    )
    return [
        *{run.pool: run for run in runs.select_related("configuration").order_by("pk")}.values()
    ]


def _alerts_between(project: Project, first: int, last: int) -> list[Alert]:
    # Subqueries, so that the database starts from the few alerts and not from the many commits.
    start, end = (
        Subquery(Commit.objects.filter(pk=OuterRef(name)).values("position"))
        for name in ("since", "until")
    )
    within = project.alerts.annotate(start=start, end=end).filter(end__gt=first, start__lt=last)
    return list(within.order_by("-end").prefetch_related("since", "until")[:_SHOWN])


def _bisectable_cases(project: Project) -> list[str]:
    pools = project.config.measuring_pools
    return sorted({c for pool in pools for c in measurable_cases(project, pool)}, key=natural_order)
