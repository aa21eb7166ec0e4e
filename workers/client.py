"""The worker's side of the HTTP protocol."""

from typing import IO, Any

import httpx
from pydantic import TypeAdapter, ValidationError

from benchmarks.addresses import is_loopback
from benchmarks.messages import (
    LEASE_HEADER,
    PROTOCOL,
    DocsRequest,
    Download,
    Hello,
    JobRequest,
    MeasureRequest,
    Message,
    Report,
    ReportReceipt,
    Welcome,
)
from benchmarks.records.evidence import Side

_REQUESTS: TypeAdapter[MeasureRequest | DocsRequest] = TypeAdapter(MeasureRequest | DocsRequest)
_UPLOAD_SECONDS = 600
_TRY_AGAIN = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)


class Unreachable(Exception):
    """The server could not be reached. Trying again later may help."""


class ServerRefused(Exception):
    """The server understood the request, and refused it."""


class Incompatible(Exception):
    """Server and worker speak different protocols, so one of them must be upgraded."""


class Server:
    """A Server is the worker's HTTP client for the Paceline server."""

    def __init__(self, url: str, token: str) -> None:
        self._http = httpx.Client(
            base_url=url.rstrip("/") + "/worker/v1/",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=30,
            trust_env=not is_loopback(url),
        )

    def hello(self, hello: Hello) -> Welcome:
        try:
            return Welcome.model_validate_json(self._post("hello", hello))
        except ValidationError:
            raise ServerRefused(f"{self._http.base_url} does not answer as Paceline does") from None

    def claim(self, hello: Hello) -> MeasureRequest | DocsRequest | None:
        answer = self._post("claim", hello)
        try:
            return _REQUESTS.validate_json(answer) if answer else None
        except ValidationError as error:
            problem = error.errors()[0]
            raise ServerRefused(
                f"cannot read the job request: {problem['loc']}: {problem['msg']}"
            ) from None

    def report(self, job: int, report: Report) -> ReportReceipt:
        try:
            return ReportReceipt.model_validate_json(self._post(f"jobs/{job}/report", report))
        except ValidationError:
            raise Unreachable(f"{self._http.base_url} does not answer as Paceline does") from None

    def artifact_url(self, request: JobRequest, commit: str) -> str:
        path = f"jobs/{request.job}/artifacts/{commit}"
        answer = self._send(path, headers={LEASE_HEADER: request.lease})
        return Download.model_validate_json(answer.content).url

    def upload_docs(self, request: JobRequest, commit: str, archive: IO[bytes]) -> None:
        self._upload(request, f"docs/{commit}", archive)

    def upload_trace(self, request: JobRequest, place: int, side: Side, trace: bytes) -> None:
        self._upload(request, f"traces/{place}/{side}", trace)

    def _upload(self, request: JobRequest, path: str, content: IO[bytes] | bytes) -> None:
        headers = {LEASE_HEADER: request.lease, "Content-Type": "application/gzip"}
        self._send(
            f"jobs/{request.job}/{path}", content=content, headers=headers, timeout=_UPLOAD_SECONDS
        )

    def _post(self, path: str, message: Message) -> bytes:
        answer = self._send(path, content=message.model_dump_json())
        if (spoken := _field(answer, "protocol")) not in (None, PROTOCOL):
            raise Incompatible(
                f"the server speaks protocol {spoken}; install its version of Paceline here"
            )
        return answer.content

    def _send(self, path: str, **request: Any) -> httpx.Response:
        try:
            answer = self._http.post(path, **request)
        except httpx.RequestError as error:
            raise Unreachable(f"cannot reach {self._http.base_url}: {error}") from None
        if answer.is_success:
            return answer
        if answer.is_server_error or answer.status_code in _TRY_AGAIN:
            raise Unreachable(f"the server answered {answer.status_code}")
        why = str(_field(answer, "error") or "")
        if not why and answer.status_code != httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            # A proxy speaks for a server that is away, and its word must cost no report.
            raise Unreachable(f"{answer.url} answered {answer.status_code}, not as Paceline does")
        why = why or f"{answer.url} takes nothing so large"
        raise (
            ServerRefused(why)
            if _field(answer, "protocol") in (None, PROTOCOL)
            else Incompatible(why)
        )


def _field(answer: httpx.Response, name: str) -> object:
    try:
        return answer.json()[name]
    except (ValueError, LookupError, TypeError):
        return None
