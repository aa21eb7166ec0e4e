"""The list of pull requests, and each one's page."""

from django.db.models import Prefetch, Q, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.records.verdict import WORST_FIRST
from dashboard.reports.headline import headline
from dashboard.reports.listing import describe_pulls, imported_runs, listed_pulls
from dashboard.reports.pull_comment import is_accepted, write_pull_comment
from dashboard.reports.pull_view import view_pull
from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.automerge.accepting import digest_objections, why_unacceptable
from dashboard.services.automerge.state import MergePhase
from dashboard.services.queue.verdicts import present_runs
from dashboard.storage.projects.models import PullRequest, Role
from dashboard.storage.runs.models import BAD_VERDICTS, Run
from dashboard.storage.search import containing
from dashboard.web.access import action, cleaned, named_project, show
from dashboard.web.choices import require_known
from dashboard.web.pages.runs import ReasonForm, describe_run
from dashboard.web.paging import page_of

_TIMELINE_SHOWN = 200
_EARLIER_SHOWN = 50
_FILTERS = {"state": "state", "verdict": "verdict", "automerge": "merge_state__state"}


def pull_request_list(request: HttpRequest, name: str) -> HttpResponse:
    project, query = named_project(request, name), request.GET
    require_known("state", query.get("state"), PullRequest.State.values)
    require_known("verdict", query.get("verdict"), ["bad", *WORST_FIRST])
    require_known("automerge", query.get("automerge"), MergePhase)
    wanted = {
        key: BAD_VERDICTS if query[key] == "bad" else [query[key]]
        for key in _FILTERS
        if query.get(key)
    }
    pulls = listed_pulls(project).filter(
        **{f"{_FILTERS[key]}__in": values for key, values in wanted.items()}
    )
    for word in query.get("q", "").split()[:10]:
        pulls = pulls.filter(
            containing("title", word) | containing("author", word) | Q(key=word.removeprefix("#"))
        )
    page = page_of(request, pulls)
    dormant = Q(state=PullRequest.State.DORMANT) | Q(hold=PullRequest.Hold.DORMANT, state="open")
    return show(
        request,
        "pull_requests.html",
        project,
        live=True,
        page=page,
        pulls=describe_pulls(page.rows),
        states=["open", "merged", "closed"],
        verdicts=[("bad", "slower or broken"), *WORST_FIRST],
        phases=list(MergePhase),
        dormant=project.pull_requests.filter(dormant)
        .exclude(hold=PullRequest.Hold.IMPORTED)
        .count(),
    )


def pull_request_detail(request: HttpRequest, name: str, key: str) -> HttpResponse:
    project = named_project(request, name)
    pull = get_object_or_404(
        project.pull_requests.select_related("merge_state", "preview"), key=key
    )
    newest_first = Run.objects.select_related("requested_by").order_by("-pk")
    prefetch_related_objects([pull], Prefetch("runs", newest_first))  # for all that follows
    runs = [run for run in pull.runs.all() if run.kind == Run.Kind.PULL_REQUEST]
    for run in runs:
        run.project, run.pull_request = project, pull
        if run.configuration_id == project.configuration_id:
            run.configuration = project.configuration
    present, view = present_runs(pull, runs), view_pull(pull)
    views = {each.url: each for each in view.runs}
    sections = [describe_run(run, views.get(run.get_absolute_url())) for run in present]
    for section in (each for each in sections if is_accepted(view.gate, each["view"])):
        section["headline"] = headline(section["view"], accepted=True)
    imported = imported_runs([pull]).order_by("-created_at")[:_EARLIER_SHOWN]
    acceptable = pull.state == PullRequest.State.OPEN and not why_unacceptable(view.gate)
    return show(
        request,
        "pull_request.html",
        project,
        live=pull.state == PullRequest.State.OPEN,
        pull=pull,
        view=view,
        objections_seen=digest_objections(pull, view.gate) if acceptable else "",
        comment=write_pull_comment(view, commands=bool(project.config.github)),
        timeline=pull.timeline.order_by("-at", "-pk")[:_TIMELINE_SHOWN],
        refresh_error=project.refreshes.filter(key=key).values_list("error", flat=True).first(),
        sections=sections,
        other_suites=_other_suites(pull, present),
        earlier=[*(run for run in runs if run not in present), *imported][:_EARLIER_SHOWN],
        uploads=project.uploads.filter(pull_key=key).order_by("-created_at")[:_EARLIER_SHOWN],
        bisections=pull.bisections.all(),
    )


def _other_suites(pull: PullRequest, present: list[Run]) -> list[str]:
    """The suites that it gets only on request."""
    if pull.hold or pull.state != PullRequest.State.OPEN or pull.project.config.uploads_only:
        return []
    usual = {suite for run in present for suite in run.suites}
    return [suite for suite in pull.measuring.config.suites if suite not in usual]


@action
def accept(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    pull = get_object_or_404(project.pull_requests, key=request.POST.get("key", ""))
    reason, seen = cleaned(ReasonForm(request.POST))["reason"], request.POST.get("seen", "")
    return actions.accept(Actor.of(request), pull, reason, seen), pull.get_absolute_url()


@action
def approve(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    pull = get_object_or_404(project.pull_requests, key=request.POST.get("key", ""))
    return actions.approve(
        Actor.of(request), pull, request.POST.get("commit", "")
    ), pull.get_absolute_url()


@action
def run_suite(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    pull = get_object_or_404(project.pull_requests, key=request.POST.get("key", ""))
    message = actions.run_suite(Actor.of(request), pull, request.POST.get("suite", ""))
    return message, pull.get_absolute_url()
