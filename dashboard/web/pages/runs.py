"""The list of runs, each one's page, and what maintainers do to them."""

import io
import re
import tarfile
from collections.abc import Iterable
from itertools import chain
from typing import Any

from django import forms
from django.conf import settings
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.config.triggers import suites_in
from benchmarks.git import without_credentials
from benchmarks.judging.summary import severity
from benchmarks.metrics.built_in import TIME
from benchmarks.records.evidence import Launch, Side
from benchmarks.records.verdict import WORST_FIRST, rank_of
from dashboard.reports.charts.choosing import Chart
from dashboard.reports.comment import write_comment
from dashboard.reports.headline import headline
from dashboard.reports.pull_comment import is_accepted
from dashboard.reports.reproducing import is_shareable, reproducing_command, reproducing_url
from dashboard.reports.run_view import RunView, view_run
from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.automerge.gating import gate_of
from dashboard.services.errors import Declined
from dashboard.services.queue.estimates import estimate_wait
from dashboard.services.queue.scheduling import why_no_rerun
from dashboard.services.queue.verdicts import present_runs
from dashboard.services.results.store import pooled_launches
from dashboard.services.results.traces import trace_path
from dashboard.storage.projects.models import Role
from dashboard.storage.results.models import Result, StoredLaunch
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State, Void
from dashboard.web.access import action, cleaned, named_project, owned, show
from dashboard.web.choices import require_known
from dashboard.web.paging import page_of, whole_number

# A comment may hold a command that is switched off, and its secret with it.
_COMMENT_OR_STRING = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*')|#.*""")
_RELATED = ("configuration", "pull_request", "requested_by")
_RUNS = Run.objects.select_related(*_RELATED)
_CHARTS_SHOWN = 6
_MOST_AT_ONCE = 200
# Automerge's follows the label, so the next refresh would take it away again.
PRIORITIES = [each for each in Run.Priority.choices if each[0] != Run.Priority.AUTOMERGE]


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=500)


class StartForm(forms.Form):
    head = forms.CharField(label="Commit", max_length=255)
    base = forms.CharField(max_length=255, required=False)
    suite = forms.CharField(max_length=50, required=False)
    pool = forms.CharField(max_length=50, required=False)


class PriorityForm(forms.Form):
    priority = forms.TypedChoiceField(choices=PRIORITIES, coerce=lambda n: Run.Priority(int(n)))
    seen = forms.IntegerField(required=False)


def run_list(request: HttpRequest, name: str) -> HttpResponse:
    project = named_project(request, name)
    given = {
        key: request.GET[key]
        for key in ("kind", "state", "verdict", "pool")
        if request.GET.get(key)
    }
    listed = Run.with_imported.filter(project=project)
    pools = listed.order_by().values_list("pool", flat=True).distinct()
    known = {"kind": Run.Kind.values, "state": State.values, "verdict": WORST_FIRST}
    for key, value in given.items():
        require_known(key, value, known.get(key) or chain(project.config.pools, pools))
    runs = listed.filter(**given).select_related("pull_request").order_by("-pk")
    return show(
        request,
        "runs.html",
        project,
        live=True,
        page=page_of(request, runs),
        kinds=Run.Kind.values,
        states=[state for state in State.values if state != State.FAILED],
        verdicts=[verdict for verdict in WORST_FIRST if verdict not in State.values],
        voids=project.voids.order_by("-pk")[:20],
    )


def run_detail(request: HttpRequest, number: int) -> HttpResponse:
    run = owned(request, Run.with_imported.select_related(*_RELATED), number)
    if run.imported:
        return _imported_run(request, run)
    section, pull = describe_run(run), run.pull_request
    may_be_accepted = pull and pull.acceptances.exists() and run in present_runs(pull)
    if pull and may_be_accepted and is_accepted(gate_of(pull), section["view"]):
        section["headline"] = headline(section["view"], accepted=True)
    rows = sorted(section["view"].rows, key=lambda row: severity(row.outcome))
    cases = [row.outcome.case.id for row in rows]
    case = request.GET["case"] if request.GET.get("case") in cases else next(iter(cases), "")
    stored: Iterable[StoredLaunch] = []
    if row := next((row for row in rows if row.outcome.case.id == case), None):
        job = Job.objects.select_related("run").defer("journal", "log").get(pk=row.job)
        stored = (
            pooled_launches(job).filter(case=case, segment=job.segment).select_related("worker")
        )
    pull = run.pull_request
    worst = rows[0].outcome if rows else None
    return show(
        request,
        "run.html",
        run.project,
        live=run.unfinished or bool(pull and pull.state == pull.State.OPEN),
        superseded=_superseded(run),
        section=section,
        commit=run.project.commits.filter(sha=run.head).first(),
        cases=[row.outcome.case.id for row in section["view"].rows],
        case=case,
        launches=[(each, Launch.model_validate(each.samples)) for each in stored],
        reproduce=reproducing_command(reproducing_url(run), worst),
        priorities=PRIORITIES,
        voids={job.void for job in section["jobs"] if job.void},
    )


def _imported_run(request: HttpRequest, run: Run) -> HttpResponse:
    stored = run.imported_cases.order_by("pk")
    rows = sorted(stored, key=lambda each: rank_of(each.record["verdict"]))
    cases = list(dict.fromkeys(each.case for each in rows))
    # Its launches may have been imported without its cases.
    named = run.imported_launches.order_by("pk").values_list("samples__case", flat=True)
    cases = cases or list(dict.fromkeys(map(str, named)))
    case = request.GET["case"] if request.GET.get("case") in cases else next(iter(cases), "")
    launches = run.imported_launches.filter(samples__case=case).order_by("pk")
    return show(
        request,
        "imported_run.html",
        run.project,
        run=run,
        rows=rows,
        cases=cases,
        case=case,
        launches=[(each, Launch.model_validate(each.samples)) for each in launches],
    )


def _superseded(run: Run) -> dict[str, Any]:
    """Why a run no longer tells the present state, and the run that does, if any."""
    pull = run.pull_request
    later = run.project.runs.filter(
        pk__gt=run.pk, kind=run.kind, pool=run.pool, pull_request=pull, reference=run.reference
    )
    if pull and pull.head != run.head:
        why, later = f"The pull request is now at {pull.head[:10]}.", later.filter(head=pull.head)
    elif pull and (base := pull.pairing.base) != run.base and run.kind != Run.Kind.DOCS:
        why, later = f"Its base is now {base[:10] or 'unknown'}.", later.filter(base=base)
    else:
        why, later = "", later.filter(head=run.head, base=run.base, only_case=run.only_case)
    latest = later.order_by("pk").last()
    return {"why": why or "These commits were run again.", "by": latest} if why or latest else {}


def describe_run(run: Run, view: RunView | None = None) -> dict[str, Any]:
    view = view or view_run(run)
    jobs = list(run.jobs.select_related("worker", "testbed", "void").defer("planned"))
    return {
        "run": run,
        "view": view,
        "headline": headline(view),
        "jobs": jobs,
        "why_no_rerun": lambda: why_no_rerun(run),  # only a maintainer's page asks
        "suites": suites_in(run.config, run.pool) if run.kind != Run.Kind.DOCS else [],
        "jobs_done": sum(job.state not in UNFINISHED for job in jobs),
        "estimate": estimate_wait(run) if run.unfinished else None,
        "charts": _beside_history(run, view) if run.pull_request_id else [],
    }


def _beside_history(run: Run, view: RunView) -> list[Chart]:
    timed = [
        (machine, row.outcome)
        for machine in view.machines
        for row in machine.rows
        if Side.HEAD in row.outcome.totals and Side.HEAD not in row.outcome.broken_sides
    ]
    timed = sorted(timed, key=lambda pair: severity(pair[1]))[:_CHARTS_SHOWN]
    stored = run.project.series.filter(
        metric=TIME.name, branch="", case__in=[each.case.id for _, each in timed]
    )
    series = list(stored.exclude(last_position=None).select_related("testbed")) if timed else []
    charts = []
    for machine, outcome in timed:
        own = [
            s for s in series if s.case == outcome.case.id and s.testbed_id == machine.testbed_id
        ]
        charts += [Chart(own, outcome.totals[Side.HEAD].step_seconds)] if own else []
    return charts


def comment_source(request: HttpRequest, number: int) -> HttpResponse:
    markdown = write_comment(
        view_run(owned(request, _RUNS, number)), settings.PACELINE_URL
    ).markdown
    return HttpResponse(markdown, content_type="text/plain; charset=utf-8")


def trace(request: HttpRequest, number: int, result: int, side: str) -> FileResponse:
    found = get_object_or_404(Result, pk=result, job__run=owned(request, _RUNS, number))
    if side not in found.traces or not (path := trace_path(found.pk, side)).exists():
        raise Http404
    name = f"run{number}-{found.case.replace('/', '-')}-{side}.json.gz"
    return FileResponse(
        path.open("rb"), as_attachment=True, filename=name, content_type="application/gzip"
    )


@action
def start(request: HttpRequest, name: str) -> tuple[str, str]:
    project, form = named_project(request, name, Role.MAINTAINER), cleaned(StartForm(request.POST))
    suites = [form["suite"]] if form["suite"] else []
    runs, message = actions.start(
        Actor.of(request), project, form["head"], form["base"], suites, form["pool"]
    )
    return message, runs[0].get_absolute_url()


@action
def rerun(request: HttpRequest, number: int) -> tuple[str, str]:
    run = owned(request, _RUNS, number, Role.MAINTAINER)
    again, message = actions.rerun(Actor.of(request), run, request.POST.get("suite") or None)
    return message, (run.pull_request or again).get_absolute_url()


@action
def cancel(request: HttpRequest, number: int) -> tuple[str, str]:
    return actions.cancel(Actor.of(request), owned(request, _RUNS, number, Role.MAINTAINER)), ""


@action
def reprioritise(request: HttpRequest, number: int) -> tuple[str, str]:
    run = owned(request, _RUNS, number, Role.MAINTAINER)
    return actions.reprioritise(Actor.of(request), run, **cleaned(PriorityForm(request.POST))), ""


@action
def void(request: HttpRequest, number: int) -> tuple[str, str]:
    run = owned(request, _RUNS, number, Role.MAINTAINER)
    return actions.void_run(
        Actor.of(request), run, **cleaned(ReasonForm(request.POST))
    ), run.get_absolute_url()


@action
def restore(request: HttpRequest, number: int) -> tuple[str, str]:
    return actions.restore(
        Actor.of(request), owned(request, Void.objects.all(), number, Role.MAINTAINER)
    ), ""


@action
def change_many(request: HttpRequest, name: str) -> tuple[str, str]:
    project = named_project(request, name, Role.MAINTAINER)
    numbers = [
        number
        for text in request.POST.getlist("run")[:_MOST_AT_ONCE]
        if (number := whole_number(text))
    ]
    if not (runs := list(Run.with_imported.filter(project=project, pk__in=numbers).order_by("pk"))):
        raise Declined("Tick at least one run.")
    actor, sentences = Actor.of(request), []
    for run in runs:
        try:
            cancelling = request.POST.get("do") == "cancel"
            sentences.append(
                f"{actions.cancel(actor, run)}." if cancelling else actions.rerun(actor, run)[1]
            )
        except Declined as refusal:
            sentences.append(f"Not run {run.pk}: {refusal}")
    return " ".join(dict.fromkeys(sentences)), ""


def configuration_archive(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=number)
    if not is_shareable(run):
        raise Http404
    stored, buffer = run.configuration, io.BytesIO()
    settings = without_credentials(
        _COMMENT_OR_STRING.sub(lambda found: found[1] or "", stored.text)
    )
    files = {**stored.suite_files, f"{run.config.name}.toml": settings}
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(text.encode()), int(stored.created_at.timestamp())
            tar.addfile(entry, io.BytesIO(text.encode()))
    return HttpResponse(buffer.getvalue(), content_type="application/x-tar")
