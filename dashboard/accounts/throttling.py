"""Refuses password guessing, on the site's form and the admin's alike."""

import unicodedata
from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from benchmarks.digest import digest

_FORMS = ("/accounts/login/", "/admin/login/")
_SECONDS = 5 * 60
_FAILURES_A_NAME, _FAILURES_AN_ADDRESS = 10, 100


def _address(request: HttpRequest) -> str:
    """Behind a proxy, all share its address. Only the last hop that it names is its own word."""
    forwarded = request.headers.get("X-Forwarded-For") if settings.SECURE_PROXY_SSL_HEADER else None
    return str(forwarded or request.META.get("REMOTE_ADDR")).rpartition(",")[2].strip()


def limit_logins(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def limit(request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or request.path not in _FORMS:
            return respond(request)
        name = unicodedata.normalize("NFKC", request.POST.get("username", "").strip()).casefold()
        limits = {
            f"login-name-{digest(name)}": _FAILURES_A_NAME,
            f"login-address-{digest(_address(request))}": _FAILURES_AN_ADDRESS,
        }
        if any(cache.get(key, 0) >= most for key, most in limits.items()):
            answer = render(request, "429.html", status=HTTPStatus.TOO_MANY_REQUESTS)
            answer["Retry-After"] = _SECONDS
            return answer
        # Counted first, since checking a password is slow enough for many tries to cross.
        for key in limits:
            cache.set(key, cache.get(key, 0) + 1, _SECONDS)
        answer = respond(request)
        if answer.status_code == HTTPStatus.FOUND:
            for key in limits:
                cache.set(key, max(0, cache.get(key, 0) - 1), _SECONDS)
        return answer

    return limit
