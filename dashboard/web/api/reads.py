"""The routes that only read."""

from http import HTTPStatus
from typing import Any

from django.db.models import F
from django.http import HttpRequest, JsonResponse
from ninja import Query, Router
from ninja.errors import HttpError

from benchmarks.config.plans import known_cases
from benchmarks.metrics.registry import METRICS
from benchmarks.records.verdict import WORST_FIRST
from dashboard.services.results.joins import joined_into, points_of
from dashboard.storage.alerts.models import Alert, Bisection
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import Run, State
from dashboard.web.api import schemas, tables
from dashboard.web.api.access import not_found, readable, readable_projects, token_of
from dashboard.web.api.paging import Page, Paging, get_or_404, page
from dashboard.web.choices import require_known

router = Router()


def _given(**filters: object) -> dict[str, object]:
    return {name: value for name, value in filters.items() if value is not None}


@router.get("token", response=schemas.TokenOut, tags=["projects"])
def describe_token(request: HttpRequest) -> Any:
    if not (token := token_of(request)):
        raise HttpError(HTTPStatus.UNAUTHORIZED, "this needs a token")
    return {"name": token.name, "project": token.project.name, "scopes": token.scope.split()}


@router.get("projects", response=Page[schemas.ProjectOut], tags=["projects"])
def list_projects(request: HttpRequest, paging: Query[Paging]) -> Any:
    visible = Project.objects.filter(pk__in=[project.pk for project in readable_projects(request)])
    return page(request, visible.select_related("configuration"), paging)


@router.get("projects/{project}", response=schemas.ProjectOut, tags=["projects"])
def get_project(request: HttpRequest, project: str) -> Any:
    return readable(request, project)


@router.get(
    "projects/{project}/pulls", response=Page[schemas.PullRequestOut], tags=["pull requests"]
)
def list_pull_requests(
    request: HttpRequest,
    project: str,
    paging: Query[Paging],
    state: PullRequest.State | None = None,
    verdict: str | None = None,
) -> Any:
    pulls = tables.pull_requests(readable(request, project))
    require_known("verdict", verdict, WORST_FIRST)
    return page(request, pulls.filter(**_given(state=state, verdict=verdict)), paging)


@router.get(
    "projects/{project}/pulls/{path:key}",
    response=schemas.PullRequestDetailOut,
    tags=["pull requests"],
)
def get_pull_request(request: HttpRequest, project: str, key: str) -> Any:
    if pull := tables.pull_requests(readable(request, project)).filter(key=key).first():
        return pull
    raise not_found("pull request")


@router.get("projects/{project}/runs", response=Page[schemas.RunOut], tags=["runs"])
def list_runs(
    request: HttpRequest,
    project: str,
    paging: Query[Paging],
    pull_request: str | None = None,
    head: str | None = None,
    kind: Run.Kind | None = None,
    state: State | None = None,
    verdict: str | None = None,
) -> Any:
    require_known("verdict", verdict, WORST_FIRST)
    filters = _given(
        pull_request__key=pull_request, head=head, kind=kind, state=state, verdict=verdict
    )
    return page(request, tables.runs(readable(request, project)).filter(**filters), paging)


@router.get("projects/{project}/runs/{run}", response=schemas.RunDetailOut, tags=["runs"])
def get_run(request: HttpRequest, project: str, run: int) -> Any:
    if not (found := get_or_404(tables.runs(readable(request, project)), run)).imported:
        return found
    cases = map(schemas.describe_imported_case, found.imported_cases.order_by("pk"))
    return JsonResponse(schemas.RunDetailOut.from_orm(found).model_dump() | {"cases": [*cases]})


@router.get("projects/{project}/series", response=Page[schemas.SeriesOut], tags=["series"])
def list_series(
    request: HttpRequest,
    project: str,
    paging: Query[Paging],
    case: str | None = None,
    metric: str | None = None,
    framework: str | None = None,
    branch: str = "",
) -> Any:
    """The default branch's series, or with `branch` those of a release branch."""
    owner, filters = (
        readable(request, project),
        _given(case=case, metric=metric, framework=framework),
    )
    require_known("branch", branch, owner.release_branches.values_list("name", flat=True))
    for name, value in filters.items():
        if not owner.series.filter(**{name: value}).exists():
            stored = owner.series.order_by(name).values_list(name, flat=True).distinct()
            require_known(name, str(value), [*_configured(owner)[name], *stored])
    return page(request, tables.series(owner).filter(branch=branch, **filters), paging)


def _configured(project: Project) -> dict[str, list[str]]:
    """What the series' filters may ask for, even before there is a result."""
    config = project.measuring.config
    return {
        "case": [] if config.uploads_only else known_cases(config),
        "metric": list(METRICS),
        "framework": [config.subject.label, *config.all_references],
    }


@router.get(
    "projects/{project}/series/{series}/points", response=Page[schemas.PointOut], tags=["series"]
)
def list_points(request: HttpRequest, project: str, series: int, paging: Query[Paging]) -> Any:
    """A series' points, newest commit first. A commit in two segments gives two items."""
    owner = readable(request, project)
    own = get_or_404(tables.series(owner), series)
    at, members = "depth" if own.branch else "position", joined_into([own.pk])[own.pk]
    commits = owner.commits_on(own.branch).filter(point__series__in=members).distinct()
    found = page(request, commits.only(at), paging, at)
    listed = points_of(own).filter(commit__in=found["items"]).order_by(f"-commit__{at}", "-pk")
    placed = {"position": F(f"commit__{at}"), "date": F("commit__committed_at")}
    rows = listed.values("commit__sha", "value", "segment", "imported", "run", **placed)
    return found | {"items": [{**row, "commit": row["commit__sha"]} for row in rows]}


@router.get("projects/{project}/alerts", response=Page[schemas.AlertOut], tags=["alerts"])
def list_alerts(
    request: HttpRequest, project: str, paging: Query[Paging], status: Alert.Status | None = None
) -> Any:
    alerts = tables.alerts(readable(request, project))
    return page(request, alerts.filter(**_given(status=status)), paging)


@router.get("projects/{project}/alerts/{alert}", response=schemas.AlertOut, tags=["alerts"])
def get_alert(request: HttpRequest, project: str, alert: int) -> Any:
    return get_or_404(tables.alerts(readable(request, project)), alert)


@router.get(
    "projects/{project}/bisections", response=Page[schemas.BisectionOut], tags=["bisections"]
)
def list_bisections(
    request: HttpRequest,
    project: str,
    paging: Query[Paging],
    state: Bisection.State | None = None,
    alert: int | None = None,
) -> Any:
    bisections = readable(request, project).bisections.select_related("pull_request")
    return page(request, bisections.filter(**_given(state=state, alert=alert)), paging)


@router.get(
    "projects/{project}/bisections/{bisection}", response=schemas.BisectionOut, tags=["bisections"]
)
def get_bisection(request: HttpRequest, project: str, bisection: int) -> Any:
    return get_or_404(readable(request, project).bisections.all(), bisection)


@router.get("projects/{project}/uploads", response=Page[schemas.UploadOut], tags=["uploads"])
def list_uploads(
    request: HttpRequest, project: str, paging: Query[Paging], pull_request: str | None = None
) -> Any:
    uploads = tables.uploads(readable(request, project))
    return page(request, uploads.filter(**_given(pull_key=pull_request)), paging)


@router.get(
    "projects/{project}/uploads/{upload}/results",
    response=Page[schemas.UploadedResultOut],
    tags=["uploads"],
)
def list_uploaded_results(
    request: HttpRequest, project: str, upload: int, paging: Query[Paging]
) -> Any:
    results = get_or_404(tables.uploads(readable(request, project)), upload).all_results
    return page(request, tables.with_counts(results), paging)
