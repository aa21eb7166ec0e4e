"""The routes that workers call. They are private: benchmarks/messages.py carries their version."""

import functools
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from benchmarks.messages import (
    ANY_POOL,
    LEASE_HEADER,
    PROTOCOL,
    REVISION,
    Download,
    Hello,
    Message,
    Report,
    Welcome,
)
from dashboard.forges.github.forge import artifact_url
from dashboard.forges.interface import ForgeError
from dashboard.services.previews.archive import BadArchive
from dashboard.services.previews.store import receive_docs
from dashboard.services.queue.calibrating import refresh_calibration
from dashboard.services.queue.claims import claim_job
from dashboard.services.queue.leases import note_contact
from dashboard.services.queue.reports import LeaseLost, held_job, receive_report
from dashboard.services.results.traces import BadTrace, store_trace
from dashboard.storage.projects.models import Project, hash_token
from dashboard.storage.runs.models import Run, Testbed, Worker
from dashboard.storage.storable import storable


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        super().__init__(why)
        self.status = status


def _endpoint(view: Callable[..., Message | None]) -> Callable[..., HttpResponse]:
    @csrf_exempt
    @require_POST
    @functools.wraps(view)
    def respond(request: HttpRequest, **route: int | str) -> HttpResponse:
        try:
            worker = _authenticate(request)
            note_contact()
            answer = view(worker, request, **route)
        except (OperationalError, InterfaceError):
            why = "the database is down"
            return JsonResponse({"error": why}, status=HTTPStatus.SERVICE_UNAVAILABLE)
        except ValidationError as error:
            first = error.errors()[0]
            why = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            return JsonResponse({"error": why}, status=HTTPStatus.BAD_REQUEST)
        except RequestDataTooBig:
            why = "the message is too large"
            return JsonResponse({"error": why}, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except LeaseLost as lost:
            return JsonResponse({"error": str(lost)}, status=HTTPStatus.CONFLICT)
        except _Refusal as refusal:
            return JsonResponse(
                {"error": str(refusal), "protocol": PROTOCOL}, status=refusal.status
            )
        if answer is None:
            return HttpResponse(status=HTTPStatus.NO_CONTENT)
        return HttpResponse(answer.model_dump_json(), content_type="application/json")

    return respond


def _authenticate(request: HttpRequest) -> Worker:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if worker := Worker.objects.filter(token_hash=hash_token(token)).first():
        return worker
    raise _Refusal(HTTPStatus.UNAUTHORIZED, "the server does not know this worker's token")


def _read_body(request: HttpRequest) -> dict[str, Any]:
    try:
        body = dict(json.loads(request.body, object_hook=storable))
    except (ValueError, TypeError, RecursionError):
        raise _Refusal(HTTPStatus.BAD_REQUEST, "the body is not a JSON object") from None
    if body.get("protocol") != PROTOCOL:
        # Workers of the first release look for the words "speaks protocol".
        why = f"the server speaks protocol {PROTOCOL}; install its version of Paceline here"
        raise _Refusal(HTTPStatus.BAD_REQUEST, why)
    return body


@_endpoint
def hello(worker: Worker, request: HttpRequest) -> Welcome:
    message = Hello.model_validate(_read_body(request))
    hardware = message.testbed
    configs = [each.config for each in Project.active().select_related("configuration")]
    served = [each for each in configs if worker.pool in (*each.pools, ANY_POOL)]
    if message.revision < REVISION and served and all(each.builds.artifact for each in served):
        why = "this worker is too old to take builds from CI's artifacts; upgrade Paceline here"
        raise _Refusal(HTTPStatus.CONFLICT, why)
    pools = [each.pools.get(worker.pool) for each in configs]
    if any(pools) and not any(pool and hardware.serving(pool.device) for pool in pools):
        raise _Refusal(
            HTTPStatus.CONFLICT,
            f"pool {worker.pool} needs a GPU, and NVML finds none on this machine; "
            "check the driver and CUDA_VISIBLE_DEVICES",
        )
    Worker.objects.filter(pk=worker.pk).update(
        testbed=Testbed.of(hardware),
        seen_at=timezone.now(),
        stopped=message.is_leaving,
        sandbox=message.sandbox,
        takes_forks=message.takes_forks,
        held_by=message.held_by,
        revision=message.revision,
    )
    refresh_calibration(worker, hardware)
    return Welcome(
        worker=worker.name, pool=worker.pool, lease_seconds=settings.PACELINE_LEASE_SECONDS
    )


@_endpoint
def claim(worker: Worker, request: HttpRequest) -> Message | None:
    message = Hello.model_validate(_read_body(request))
    worker.takes_forks, worker.revision = message.takes_forks, message.revision
    return claim_job(worker, message.testbed)


@_endpoint
def report(worker: Worker, request: HttpRequest, number: int) -> Message:
    return receive_report(worker, number, Report.model_validate(_read_body(request)))


@_endpoint
def docs(worker: Worker, request: HttpRequest, number: int, commit: str) -> None:
    run = held_job(worker, number, request.headers.get(LEASE_HEADER, "")).run
    if run.kind != Run.Kind.DOCS or not run.unfinished or commit not in (run.head, run.base):
        raise LeaseLost("this job does not build that commit's docs")
    try:
        receive_docs(run.project, commit, request)
    except BadArchive as problem:
        raise _Refusal(HTTPStatus.BAD_REQUEST, str(problem)) from None


@_endpoint
def trace(worker: Worker, request: HttpRequest, number: int, place: int, side: str) -> None:
    job = held_job(worker, number, request.headers.get(LEASE_HEADER, ""))
    if side not in ("head", "base") or not (result := job.results.filter(place=place).first()):
        raise LeaseLost("this job has no such result")
    try:
        store_trace(result, side, request)
    except BadTrace as problem:
        raise _Refusal(HTTPStatus.BAD_REQUEST, str(problem)) from None


@_endpoint
def artifact(worker: Worker, request: HttpRequest, number: int, commit: str) -> Download:
    run = held_job(worker, number, request.headers.get(LEASE_HEADER, "")).run
    if not run.unfinished or commit not in (run.head, run.base):
        raise LeaseLost("this job does not build that commit")
    try:
        return Download(url=artifact_url(run.project, commit))
    except ForgeError as problem:
        raise _Refusal(HTTPStatus.FAILED_DEPENDENCY, str(problem)) from None
