"""All of a finding in one answer, and what it takes to reproduce it."""

import secrets
from http import HTTPStatus
from importlib import resources
from typing import Annotated, Any, Literal

from django.conf import settings
from django.http import FileResponse, HttpRequest
from ninja import Field, Router, Schema
from ninja.errors import HttpError

from benchmarks.judging.summary import severity
from benchmarks.records.evidence import Failure, Imported, Side
from benchmarks.records.explanation import Explanation
from benchmarks.records.reproduction import Reproduction
from benchmarks.reports import figures
from dashboard.forges.github.forge import artifact_url
from dashboard.forges.interface import ForgeError
from dashboard.forges.registry import forge_of
from dashboard.reports import reproducing
from dashboard.reports.headline import headline
from dashboard.reports.run_view import CaseRow, view_run
from dashboard.services.errors import Declined
from dashboard.services.queue.verdicts import present_runs
from dashboard.services.results.standing import evidence_of
from dashboard.services.results.traces import trace_path
from dashboard.storage.alerts.models import Alert
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import Job, Run
from dashboard.web.api import schemas, tables
from dashboard.web.api.access import not_found, readable, readable_projects
from dashboard.web.api.paging import get_or_404

router = Router(tags=["findings"])
_Number = Annotated[int, Field(ge=1, le=2**31 - 1)]


class FoundCase(schemas.CaseOut):
    summary: str
    remarks: list[str]
    why: list[str] = Field(description="Where the time went, in sentences.")
    profile: Explanation | None
    failures: list[Failure]
    traces: dict[str, str] = Field(description="By side: a gzipped Chrome trace.")
    parameters: dict[str, Any]


class FoundJob(Schema):
    suite: str
    state: str
    device: str
    driver: str
    imported: dict[Side, Imported]
    log: str
    source: str = Field(description="The suite's.")


class FoundRun(schemas.RunOut):
    headline: str
    advice: list[str]
    sides: list[str] = Field(description="Which two things it compares, and why.")
    cases: list[FoundCase] = Field(description="Worst first.")
    jobs: list[FoundJob]
    reproduce: str = Field(description="A shell command.")


class FindingOut(Schema):
    project: str
    pull_request: schemas.PullRequestDetailOut | None
    alert: schemas.AlertOut | None
    acceptances: list[schemas.AcceptanceOut]
    bisections: list[schemas.BisectionOut]
    runs: list[FoundRun]


class WheelsOut(Schema):
    url: str = Field(description="Of a zip file, for a minute. Empty if the artifact is gone.")


@router.get("finding", response=FindingOut)
def get_finding(
    request: HttpRequest,
    project: str = "",
    pull_request: str = "",
    run: _Number | None = None,
    alert: _Number | None = None,
) -> Any:
    """All that is known of one `run`, one `alert`, or a `project`'s `pull_request`."""
    if sum(map(bool, (pull_request, run, alert))) != 1 or (pull_request and not project):
        raise HttpError(HTTPStatus.BAD_REQUEST, "give run, or alert, or project and pull_request")
    visible, found, pull = {"project__in": readable_projects(request)}, None, None
    if run:
        runs = [get_or_404(Run.objects.filter(**visible), run)]
        owner, pull = runs[0].project, runs[0].pull_request
    elif alert:
        found = get_or_404(Alert.objects.filter(**visible), alert)
        owner, runs = found.project, _runs_behind(found)
        pull = found.until.find_pull_request() if found.commits == 1 else None
    else:
        owner = readable(request, project)
        if not (pull := tables.pull_requests(owner).filter(key=pull_request).first()):
            raise not_found("pull request")
        runs = sorted(present_runs(pull), key=lambda each: each.rank)
    source = found or pull
    return {
        "project": owner.name,
        "pull_request": pull,
        "alert": found,
        "acceptances": list(pull.acceptances.order_by("pk")) if pull else [],
        "bisections": list(source.bisections.order_by("pk")) if source else [],
        "runs": [_Found(each, _describe(each)) for each in runs],
    }


@router.get("projects/{project}/runs/{run}/reproduction", response=Reproduction)
def get_reproduction(request: HttpRequest, project: str, run: int, key: str = "") -> Any:
    """What `paceline reproduce` downloads. `key`, from the comment, takes a token's place."""
    if not reproducing.reproducing_url(found := _run_by_key(request, project, run, key)):
        raise Declined(f"Run {run} compares no two commits.")
    return reproducing.describe_reproduction(found)


@router.get("projects/{project}/runs/{run}/wheels/{side}", response=WheelsOut)
def get_wheels(
    request: HttpRequest, project: str, run: int, side: Literal["head", "base"], key: str = ""
) -> Any:
    """Where CI's artifact of one side is."""
    found = _run_by_key(request, project, run, key)
    try:
        if forge_of(found.project).is_short_of_requests(found.project):
            raise Declined("GitHub's rate limit is near. Try again within the hour.")
        return {"url": artifact_url(found.project, getattr(found, side))}
    except ForgeError as problem:
        raise Declined(str(problem)) from None


@router.get(
    "projects/{project}/traces/{result}/{side}",
    openapi_extra={"responses": {200: {"description": "OK", "content": {"application/gzip": {}}}}},
)
def get_trace(
    request: HttpRequest, project: str, result: int, side: Literal["head", "base"]
) -> FileResponse:
    results = Result.objects.filter(job__run__project=readable(request, project))
    if not (path := trace_path(get_or_404(results, result).pk, side)).exists():
        raise not_found("trace")
    return FileResponse(path.open("rb"), content_type="application/gzip")


class _Found:
    """A row with further attributes, as a schema reads it."""

    def __init__(self, row: object, more: dict[str, Any]) -> None:
        vars(self).update(more, _row=row)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_row"], name)


def _run_by_key(request: HttpRequest, project: str, number: int, key: str) -> Run:
    owner = Project.named(project) if key else None
    run = owner.runs.filter(pk=number).first() if owner else None
    if run and secrets.compare_digest(key.encode(), reproducing.reproducing_key(run).encode()):
        return run
    return get_or_404(tables.runs(readable(request, project)), number)


def _runs_behind(alert: Alert) -> list[Run]:
    """The latest paired run in each pool that ends at the alert's commit."""
    runs = alert.project.runs.filter(head=alert.until.sha, jobs__results__case=alert.case)
    runs = runs.filter(kind__in=[Run.Kind.BRANCH, Run.Kind.BISECTION]).order_by("pk")
    return list({each.pool: each for each in runs}.values())


def _describe(run: Run) -> dict[str, Any]:
    if run.kind == Run.Kind.DOCS:
        raise Declined(f"Run {run.pk} builds the docs, and measures nothing.")
    view, evidence = view_run(run), evidence_of(run)
    results = {case: evidence.results[each] for case, each in evidence.standing.by_case.items()}
    rows = sorted(view.rows, key=lambda row: severity(row.outcome))
    telling = Job.objects.filter(pk__in=[row.job for row in rows]) | run.jobs.all()
    top, url = headline(view), reproducing.reproducing_url(run)
    return {
        "headline": top.title,
        "advice": top.advice,
        "sides": view.sides,
        "cases": [_Found(results[row.outcome.case.id], _describe_case(run, row)) for row in rows],
        "jobs": [_describe_job(run, job) for job in telling.select_related("testbed")],
        "reproduce": reproducing.reproducing_command(url, rows[0].outcome if rows else None),
    }


def _describe_case(run: Run, row: CaseRow) -> dict[str, Any]:
    traces = f"{settings.PACELINE_URL}/api/v1/projects/{run.project.name}/traces"
    return {
        "summary": figures.gist(row.outcome),
        "remarks": figures.remarks(row.outcome),
        "why": row.why,
        "profile": row.explanation,
        "failures": row.failures,
        "traces": {
            side: f"{traces}/{path.partition('/traces/')[2]}" for side, path in row.traces.items()
        },
        "parameters": row.outcome.case.params,
    }


def _describe_job(run: Run, job: Job) -> dict[str, Any]:
    suite = run.config.suites[job.suite]
    built_in = resources.files("benchmarks.suites") / f"{suite.kind(job.suite)}.py"
    return {
        "suite": job.suite,
        "state": job.state,
        "device": str(job.testbed or ""),
        "driver": job.driver,
        "imported": job.imported,
        "log": job.journal,
        "source": run.configuration.suite_files[suite.file] if suite.file else built_in.read_text(),
    }
