"""Remembers GitHub's answers, for conditional requests. A 304 costs none of the rate limit."""

import threading
import zlib
from typing import NamedTuple

import httpx
from cachetools import LRUCache

_KEPT_BYTES = 32 * 2**20


class _Kept(NamedTuple):
    etag: str
    link: str
    packed: bytes


_answers: LRUCache[tuple[str, str], _Kept] = LRUCache(
    _KEPT_BYTES, lambda kept: len(kept.packed) + 500
)
_lock = threading.Lock()


def send_conditionally(http: httpx.Client, request: httpx.Request) -> httpx.Response:
    """Send a GET. If nothing has changed, the answer has the earlier content and fresh headers."""
    key = _key(request)
    with _lock:
        kept = _answers.get(key)
    if kept:
        request.headers["If-None-Match"] = kept.etag
    answer = http.send(request)
    if kept and answer.status_code == httpx.codes.NOT_MODIFIED:
        headers = {name: text for name, text in answer.headers.items() if name.startswith("x-")}
        headers["link"] = answer.headers.get("link", kept.link)
        content = zlib.decompress(kept.packed)
        return httpx.Response(httpx.codes.OK, headers=headers, content=content, request=request)
    if answer.is_success and "etag" in answer.headers and len(answer.content) < _KEPT_BYTES // 4:
        packed = zlib.compress(answer.content, 1)
        with _lock:
            _answers[key] = _Kept(answer.headers["etag"], answer.headers.get("link", ""), packed)
    return answer


def forget(request: httpx.Request) -> None:
    with _lock:
        _answers.pop(_key(request), None)


def _key(request: httpx.Request) -> tuple[str, str]:
    return str(request.url), request.headers.get("Authorization", "")  # an ETag is one token's
