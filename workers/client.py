"""The worker's side of the HTTP protocol."""

from typing import IO, Any

import httpx
from pydantic import TypeAdapter, ValidationError

from benchmarks.addresses import is_loopback
from benchmarks.evidence import Side, Testbed
from benchmarks.messages import (
    LEASE_HEADER,
    DocsOrder,
    Errand,
    Hello,
    Message,
    Order,
    Receipt,
    Report,
    Welcome,
)

_ORDERS: TypeAdapter[Order | DocsOrder] = TypeAdapter(Order | DocsOrder)
_UPLOAD_SECONDS = 600


class Unreachable(Exception):
    """Trying again later may help."""


class Refused(Exception):
    """The server understood, and said no."""


class Server:
    def __init__(self, url: str, token: str) -> None:
        self._http = httpx.Client(
            base_url=url.rstrip("/") + "/worker/v1/",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=30,
            trust_env=not is_loopback(url),
        )

    def hello(self, testbed: Testbed) -> Welcome:
        answer = self._post("hello", Hello(testbed=testbed))
        try:
            return Welcome.model_validate_json(answer.content)
        except ValidationError:
            raise Refused(f"{self._http.base_url} does not answer as Paceline does") from None

    def claim(self, testbed: Testbed) -> Order | DocsOrder | None:
        answer = self._post("claim", Hello(testbed=testbed))
        return _ORDERS.validate_json(answer.content) if answer.content else None

    def report(self, job: int, report: Report) -> Receipt:
        return Receipt.model_validate_json(self._post(f"jobs/{job}/report", report).content)

    def upload_docs(self, order: Errand, commit: str, archive: IO[bytes]) -> None:
        self._upload(order, f"docs/{commit}", archive)

    def upload_trace(self, order: Errand, place: int, side: Side, trace: bytes) -> None:
        self._upload(order, f"traces/{place}/{side}", trace)

    def _upload(self, order: Errand, path: str, content: IO[bytes] | bytes) -> None:
        headers = {LEASE_HEADER: order.lease, "Content-Type": "application/gzip"}
        self._send(
            f"jobs/{order.job}/{path}", content=content, headers=headers, timeout=_UPLOAD_SECONDS
        )

    def _post(self, path: str, message: Message) -> httpx.Response:
        return self._send(path, content=message.model_dump_json())

    def _send(self, path: str, **request: Any) -> httpx.Response:
        try:
            answer = self._http.post(path, **request)
        except httpx.TransportError as error:
            raise Unreachable(f"cannot reach {self._http.base_url}: {error}") from None
        if answer.is_server_error or answer.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise Unreachable(f"the server answered {answer.status_code}")
        if not answer.is_success:
            try:
                raise Refused(answer.json()["error"])
            except (ValueError, LookupError, TypeError):
                raise Refused(f"{answer.url} answered {answer.status_code}") from None
        return answer
