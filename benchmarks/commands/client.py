"""The commands' client of a server's API. It reads PACELINE_URL and PACELINE_TOKEN."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

from benchmarks.addresses import is_loopback
from benchmarks.errors import UsageError

# In seconds. Together they outlast the minute of the upload limit.
_PAUSES = (2, 10, 50)  # no request does harm if it comes twice


class Undelivered(UsageError):
    pass


class Api:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def project(self, given: str | None) -> str:
        """The path of the named project, or else of the token's, or of the server's only one."""
        if not given and "Authorization" in self._http.headers:
            given = self.ask("GET", "token")["project"]
        if not given:
            names = [each["name"] for each in self.ask("GET", "projects")["items"]]
            if len(names) != 1:
                raise UsageError(
                    f"name the project with --project: {', '.join(names) or 'none is public'}"
                )
            given = names[0]
        return f"projects/{quote(given, safe='')}"

    def ask(self, method: str, path: str, **request: Any) -> Any:
        for pause in (*_PAUSES, None):
            try:
                answer = self._http.request(method, path, **request)
                if (
                    not answer.is_server_error
                    and answer.status_code != httpx.codes.TOO_MANY_REQUESTS
                ):
                    return _content(answer)
                problem = f"the server answered {answer.status_code}"
            except httpx.TransportError as error:
                problem = f"cannot reach {self._http.base_url}: {error}"
            if pause:
                print(f"{problem}; trying again in {pause} s", file=sys.stderr)
                time.sleep(pause)
        raise Undelivered(problem)


@contextlib.contextmanager
def open_api(site: str = "", *, scope: str = "") -> Iterator[Api]:
    """A client of `site`, or else of PACELINE_URL. With `scope`, it needs a token.

    The token goes to PACELINE_URL alone, never to an address that was pasted.
    """
    own, token = os.environ.get("PACELINE_URL", ""), os.environ.get("PACELINE_TOKEN", "").strip()
    url = (site or own).rstrip("/")
    if not re.match(r"https?://[^\s/]", url):
        raise UsageError("set PACELINE_URL to the server's address, such as https://pace.example")
    token = token if url == own.rstrip("/") else ""
    if (scope or token) and not re.fullmatch(r"[!-~]+", token):
        raise UsageError(
            f"set PACELINE_TOKEN; `paceline token create NAME --scope {scope or 'read'}` makes one"
        )
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with httpx.Client(
            base_url=f"{url}/api/v1/", headers=headers, timeout=600, trust_env=not is_loopback(url)
        ) as http:
            yield Api(http)
    except httpx.InvalidURL as error:
        raise UsageError(f"{'the address' if site else 'PACELINE_URL'}: {error}") from None


def _content(answer: httpx.Response) -> Any:
    try:
        if answer.is_success:
            return answer.json()
        raise UsageError(answer.json()["error"])
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{answer.url} answered {answer.status_code}, and not as Paceline does"
        ) from None
