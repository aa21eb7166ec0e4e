"""The routes that change something. Each needs a token with its scope."""

import hashlib
import json
import re
from http import HTTPStatus
from typing import Annotated, Any

from django.db.models import Q
from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from ninja.errors import HttpError
from pydantic import ConfigDict

from benchmarks.formats.detect import LARGEST_BYTES, read_results
from benchmarks.formats.limits import TOO_MANY_BYTES, TooLarge
from benchmarks.git import is_full_sha
from dashboard.services import actions
from dashboard.services.alerts import bisecting
from dashboard.services.alerts.triage import triage
from dashboard.services.audit import Actor
from dashboard.services.previews.archive import BadArchive
from dashboard.services.previews.store import note_refusal, receive_docs
from dashboard.services.uploads.previewing import preview_upload
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.alerts.models import Alert
from dashboard.storage.projects.models import Project
from dashboard.web.api import schemas, tables
from dashboard.web.api.access import Scope, writable
from dashboard.web.api.paging import get_or_404
from dashboard.web.api.reads import router  # the methods of one path must share a router
from dashboard.web.api.schemas import STORABLE, Name
from dashboard.web.upload_limit import check_upload_limit

_LARGE_BYTES = 100_000
_FILE = {"schema": {"type": "string", "format": "binary"}}
_RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}}


class About(Schema):
    commit: str = Field("", max_length=255, description="For the results that name none.")
    pull_request: str = Field("", max_length=255, description="Its number, or its branch.")
    find_pull_request: bool = Field(False, description="Take the one whose head is `commit`.")
    base: str = Field("", max_length=255, description="Default: the merge base.")
    device: str = Field("", max_length=200, description="In place of the file's.")
    framework: str = Field("", max_length=50, description="For the results that name none.")
    name: str = Field("", description="The file's. Some tools say in it what they measured.")
    part_of: str = Field("", max_length=64, description="The same for all parts of one import.")
    part: int = Field(0, ge=0, le=10**6, description="Its number among those.")


class NewRun(Schema):
    model_config = ConfigDict(extra="forbid")

    head: Name = Field(description="A commit, tag, branch or date.")
    base: Name = Field("", description="Default: head's first parent.")
    suites: list[Name] = Field([], max_length=100, description="Default: the usual ones.")
    pool: Name = Field("", description="Default: each that has the suites.")


class NewBisection(Schema):
    model_config = ConfigDict(extra="forbid")

    good: Name
    bad: Name
    case: Name
    pool: Name = Field("", description="Default: one that has the case.")
    metric: Name = "time"


class Triage(Schema):
    model_config = ConfigDict(extra="forbid")

    status: Alert.Status | None = None
    owner: Annotated[str, Field(max_length=150, pattern=STORABLE)] | None = None
    note: Annotated[str, Field(max_length=10_000, pattern=STORABLE)] | None = None


@router.post(
    "projects/{project}/uploads",
    response={200: schemas.Receipt, 201: schemas.Receipt},
    openapi_extra=_RAW_BODY,
    tags=["uploads"],
)
def upload_results(request: HttpRequest, project: str, about: Query[About]) -> Any:
    """Scope `upload`. The body is the file, in any format that `paceline parse` reads."""
    owner, actor = writable(request, project, Scope.UPLOAD)
    origin = _origin(request, owner, actor, about)
    # A large file that is stored already is not read again, so a cut-off import resumes quickly.
    large = owner.uploads.exclude(source="") if origin.source else None
    if large is not None and (upload := large.filter(source=origin.source, complete=True).first()):
        is_new = False
    else:
        check_upload_limit(request, actor)
        upload, is_new = store_upload(owner, read_results(request.body, about.name), origin)
    vars(upload)["new"] = is_new
    return Status(HTTPStatus.CREATED if is_new else HTTPStatus.OK, upload)


@router.post(
    "projects/{project}/uploads/preview",
    response=schemas.PreviewOut,
    openapi_extra=_RAW_BODY,
    tags=["uploads"],
)
def preview_results(request: HttpRequest, project: str, about: Query[About]) -> Any:
    """Scope `upload`. Says what the same request to `uploads` would store, and stores nothing."""
    owner, actor = writable(request, project, Scope.UPLOAD)
    origin = _origin(request, owner, actor, about)
    check_upload_limit(request, actor)
    return preview_upload(owner, read_results(request.body, about.name), origin)


def _origin(request: HttpRequest, project: Project, actor: Actor, about: About) -> Origin:
    if int(request.META.get("CONTENT_LENGTH") or 0) > LARGEST_BYTES:
        too_large = TooLarge(f"the file is {TOO_MANY_BYTES}")
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(too_large))
    if request.content_type == "multipart/form-data":
        raise HttpError(HTTPStatus.BAD_REQUEST, "send the file itself as the body, not a form")
    if "chunked" in request.headers.get("Transfer-Encoding", ""):
        raise HttpError(HTTPStatus.BAD_REQUEST, "send the file with a Content-Length, not chunked")
    fields = about.model_dump()
    if unknown := request.GET.keys() - fields.keys():  # or a slip would put it into the history
        message = f"there is no parameter {min(unknown)[:60]!r}; choose from {', '.join(fields)}"
        raise HttpError(HTTPStatus.BAD_REQUEST, message)
    if fields.pop("find_pull_request") and not about.pull_request:
        fields["pull_request"] = _pull_request_of(project, about.commit)
    # A tag or a pull request may have moved since the same bytes were last sent.
    is_pinned = not fields["pull_request"] and re.fullmatch("[0-9a-f]{7,}|", about.commit)
    if is_pinned and len(request.body) > _LARGE_BYTES:
        about_it = json.dumps(fields | {"part_of": ""}).encode()
        fields["source"] = hashlib.sha256(about_it + request.body).hexdigest()
    return Origin(actor.name, pull_key=fields.pop("pull_request"), **fields)


def _pull_request_of(project: Project, commit: str) -> str:
    pulls = project.pull_requests.filter(Q(head=commit) | Q(runs__head=commit), state="open")
    if len(keys := set(pulls.values_list("key", flat=True))) != 1:
        why = f"{len(keys) or 'no'} open pull requests have {commit[:10]}; name one"
        raise HttpError(HTTPStatus.BAD_REQUEST, why)
    return keys.pop()


@router.put(
    "projects/{project}/docs/{commit}",
    response={201: schemas.DocsOut},
    openapi_extra=_RAW_BODY,
    tags=["uploads"],
)
def upload_docs(request: HttpRequest, project: str, commit: str) -> Any:
    """Scope `docs`. The body is a zip or tar archive of the built pages."""
    try:
        owner, actor = writable(request, project, Scope.DOCS)
    except HttpError:
        raise HttpError(
            HTTPStatus.UNAUTHORIZED, "this needs a docs token of that project"
        ) from None
    check_upload_limit(request, actor)
    if not is_full_sha(commit):
        raise HttpError(HTTPStatus.BAD_REQUEST, "the address must end in the commit's full SHA")
    try:
        build = receive_docs(owner, commit, request)
    except BadArchive as problem:
        note_refusal(owner, commit, problem)
        raise HttpError(HTTPStatus.BAD_REQUEST, f"the archive was refused: {problem}") from None
    pulls = owner.pull_requests.filter(head=commit).values_list("key", flat=True)
    answer = {"commit": commit, "files": build.files.count(), "pull_requests": list(pulls)}
    return Status(HTTPStatus.CREATED, answer)


@router.post("projects/{project}/runs", response={201: list[schemas.RunOut]}, tags=["runs"])
def start_runs(request: HttpRequest, project: str, wanted: NewRun) -> Any:
    """Scope `run`. Answers with a run for each pool. One that is under way is not doubled."""
    owner, actor = writable(request, project, Scope.RUN)
    return Status(HTTPStatus.CREATED, actions.start(actor, owner, **wanted.model_dump())[0])


@router.post(
    "projects/{project}/bisections", response={201: schemas.BisectionOut}, tags=["bisections"]
)
def start_bisection(request: HttpRequest, project: str, wanted: NewBisection) -> Any:
    """Scope `run`. Answers with the new bisection, or with the same one if it is under way."""
    owner, actor = writable(request, project, Scope.RUN)
    started = bisecting.bisect_between(actor, owner, **wanted.model_dump())
    return Status(HTTPStatus.CREATED, get_or_404(owner.bisections.all(), started.pk))


@router.post(
    "projects/{project}/bisections/{bisection}/stop",
    response=schemas.BisectionOut,
    tags=["bisections"],
)
def stop_bisection(request: HttpRequest, project: str, bisection: int) -> Any:
    """Scope `run`."""
    owner, actor = writable(request, project, Scope.RUN)
    bisecting.stop_bisection(actor, get_or_404(owner.bisections.all(), bisection))
    return get_or_404(owner.bisections.all(), bisection)


@router.post("projects/{project}/runs/{run}/rerun", response=schemas.RunOut, tags=["runs"])
def rerun(request: HttpRequest, project: str, run: int, suite: str = "") -> Any:
    """Scope `run`. Answers with the new run, or with one of the same commits that is under way."""
    owner, actor = writable(request, project, Scope.RUN)
    return actions.rerun(actor, get_or_404(tables.runs(owner), run), suite or None)[0]


@router.post("projects/{project}/runs/{run}/cancel", response=schemas.RunOut, tags=["runs"])
def cancel(request: HttpRequest, project: str, run: int) -> Any:
    """Scope `run`. Cancels a run that is queued or running."""
    owner, actor = writable(request, project, Scope.RUN)
    actions.cancel(actor, get_or_404(tables.runs(owner), run))
    return get_or_404(tables.runs(owner), run)


@router.patch("projects/{project}/alerts/{alert}", response=schemas.AlertOut, tags=["alerts"])
def triage_alert(request: HttpRequest, project: str, alert: int, changes: Triage) -> Any:
    """Scope `triage`. Sets an alert's status, owner or note. Omitted fields stay as they are."""
    owner, actor = writable(request, project, Scope.TRIAGE)
    return triage(actor, get_or_404(owner.alerts.all(), alert), **changes.model_dump())
