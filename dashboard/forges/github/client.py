"""HTTP to GitHub. It never retries or sleeps: a repeated POST could post twice."""

import functools
import json
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any, Self

import httpx
import jwt
from django.utils import timezone

from benchmarks.addresses import is_loopback
from dashboard.forges.github import etags
from dashboard.forges.interface import ForgeError
from dashboard.storage.encryption import WrongKey
from dashboard.storage.github.models import Connection
from dashboard.storage.storable import storable

API_VERSION = "2022-11-28"
TIMEOUT_SECONDS: float = 20
_PAGE_SIZE = 100
_TOKEN_SECONDS = 50 * 60  # they last an hour
_DEFAULT_PAUSE = timedelta(seconds=60)
_tokens: dict[tuple[str, int | None, int], tuple[str, float]] = {}


class GitHubError(ForgeError):
    pass


class Unavailable(GitHubError):
    """GitHub gave no usable answer, so a write may or may not have happened."""


class RateLimited(GitHubError):
    until: datetime

    def __init__(self, until: datetime) -> None:
        super().__init__(f"GitHub's rate limit holds until {until:%H:%M:%S} UTC")
        self.until = until


class GitHubRefused(GitHubError):
    def __init__(self, answer: httpx.Response) -> None:
        self.status, self.message = answer.status_code, _message(answer)
        request = answer.request
        super().__init__(
            f"GitHub refused {request.method} {request.url.path}: {self.status} {self.message}"
        )


@dataclass(frozen=True)
class RequestBudget:
    """A RequestBudget is what is left of GitHub's hourly limit."""

    remaining: int
    limit: int
    reset_at: datetime

    def short_until(self, share: float) -> datetime | None:
        """When the limit starts anew, if less than `share` of it is left."""
        is_short = self.remaining < share * self.limit and self.reset_at > timezone.now()
        return self.reset_at if is_short else None


class Client:
    """A Client calls GitHub's API, as an App's installation once `installation_id` is set."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.installation_id: int | None = None
        self.budget: RequestBudget | None = None  # as the last answer told it
        self._http = httpx.Client(
            base_url=connection.api_url,
            headers={
                "Accept": "application/vnd.github+json",
                "User-Agent": "Paceline",
                "X-GitHub-Api-Version": API_VERSION,
            },
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,  # httpx drops the token when one leaves the host
            trust_env=not is_loopback(connection.api_url),
            verify=_certificates(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(
        self, method: str, path: str, body: Any = None, *, as_app: bool = False, **query: Any
    ) -> Any:
        return _json(self.send(method, path, body, as_app=as_app, query=query))

    def pages(self, path: str, inside: str = "", **query: Any) -> Iterator[Any]:
        answer = self.send("GET", path, query=query | {"per_page": _PAGE_SIZE})
        while True:
            items = _json(answer)[inside] if inside else _json(answer)
            yield from items
            if not (following := answer.links.get("next", {}).get("url")):
                if len(items) == _PAGE_SIZE:  # it keeps its ETag when a page is added after it
                    etags.forget(answer.request)
                return
            if not following.startswith(self.connection.api_url + "/"):
                raise Unavailable(f"the next page of {path} is on another host")
            answer = self.send("GET", following)

    def locate(self, path: str) -> str:
        """The address that a download redirects to."""
        answer = self.send("GET", path, stream=True, follow=False)
        answer.close()
        if not answer.has_redirect_location:
            raise Unavailable(f"{path} gave no address to download from")
        return answer.headers["Location"]

    def download(self, path: str, seconds: float) -> Iterator[bytes]:
        answer, deadline = self.send("GET", path, stream=True), time.monotonic() + seconds
        try:
            for chunk in answer.iter_bytes():
                if time.monotonic() > deadline:
                    raise Unavailable(f"{path} did not arrive within {seconds:g} s")
                yield chunk
        except httpx.HTTPError as error:
            raise Unavailable(f"the download of {path} broke off: {error}") from None
        finally:
            answer.close()

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        as_app: bool = False,
        query: dict[str, Any] | None = None,
        stream: bool = False,
        follow: bool = True,
    ) -> httpx.Response:
        if (until := self.connection.paused_until) and until > timezone.now():
            raise RateLimited(until)
        try:
            credential = self._app_token() if as_app else self._token()
        except WrongKey as error:
            raise GitHubError(str(error)) from None
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        request = self._http.build_request(
            method, path, json=body, params=query or None, headers=headers
        )
        try:
            if method == "GET" and not (stream or as_app):
                answer = etags.send_conditionally(self._http, request)
            else:
                answer = self._http.send(request, stream=stream, follow_redirects=follow)
            if not answer.is_success:
                answer.read()
        except httpx.HTTPError as error:
            raise Unavailable(f"no answer to {method} {request.url.path}: {error!r}") from None
        if not as_app:
            self.budget = _budget(answer.headers) or self.budget
        if answer.is_success or (answer.is_redirect and not follow):
            return answer
        raise self._failure(answer)

    def keep_reserve(self, share: float) -> None:
        """Raise RateLimited if less than `share` of the hourly limit is left. For bulk work."""
        if self.budget and (until := self.budget.short_until(share)):
            raise RateLimited(until)

    def _failure(self, answer: httpx.Response) -> GitHubError:
        if answer.is_server_error:
            return Unavailable(f"GitHub answered {answer.status_code}")
        if answer.status_code == HTTPStatus.UNAUTHORIZED:
            _tokens.clear()
        if until := _limited_until(answer):
            self.connection.paused_until = until
            Connection.objects.filter(pk=self.connection.pk).update(paused_until=until)
            return RateLimited(until)
        return GitHubRefused(answer)

    def _app_token(self) -> str:
        now = int(time.time())
        claims = {"iat": now - 60, "exp": now + 540, "iss": str(self.connection.app_id)}
        try:
            return jwt.encode(claims, _loaded_key(self.connection.private_key), "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise GitHubError("the App's private key is not the PEM file from GitHub") from None

    def _token(self) -> str:
        if self.installation_id is None:
            return str(self.connection.token)
        key = self.connection.api_url, self.connection.app_id, self.installation_id
        token, made_at = _tokens.get(key, ("", 0.0))
        if timezone.now().timestamp() - made_at > _TOKEN_SECONDS:
            path = f"/app/installations/{self.installation_id}/access_tokens"
            token = self.call("POST", path, as_app=True)["token"]
            _tokens[key] = token, timezone.now().timestamp()
        return token


@functools.cache
def _certificates() -> ssl.SSLContext:
    """The TLS context, cached because loading certificates takes longer than most refreshes."""
    return httpx.create_ssl_context()


@functools.lru_cache(maxsize=8)
def _loaded_key(pem: str) -> Any:
    """The App's parsed private key, cached because loading costs many times a signature."""
    return jwt.get_algorithm_by_name("RS256").prepare_key(pem)


def _budget(headers: httpx.Headers) -> RequestBudget | None:
    told = [headers.get(f"x-ratelimit-{name}", "") for name in ("remaining", "limit", "reset")]
    if not all(map(str.isdecimal, told)):
        return None
    return RequestBudget(int(told[0]), int(told[1]), datetime.fromtimestamp(int(told[2]), UTC))


def _limited_until(answer: httpx.Response) -> datetime | None:
    headers, now = answer.headers, timezone.now()
    if answer.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return now + timedelta(seconds=int(seconds))
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(datetime.fromtimestamp(int(reset), UTC), now + timedelta(seconds=1))
    limited = answer.status_code == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in _message(answer)
    return now + _DEFAULT_PAUSE if limited else None


def _json(answer: httpx.Response) -> Any:
    try:
        return json.loads(answer.content, object_hook=storable) if answer.content else None
    except ValueError:
        raise Unavailable(f"{answer.url} does not answer as GitHub's API does") from None


def _message(answer: httpx.Response) -> str:
    try:
        return str(answer.json()["message"])[:300]
    except (ValueError, LookupError, TypeError):
        return answer.reason_phrase
