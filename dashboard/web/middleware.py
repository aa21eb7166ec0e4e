"""Middleware that refuses NUL characters, and keeps the docs host to previews."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotFound

DOCS_HOST_GREETING = "Paceline serves API docs previews here.\n"
View = Callable[[HttpRequest], HttpResponse]


def refuse_nul(respond: View) -> View:
    """Middleware that answers 404 to a NUL, which no name holds and PostgreSQL rejects."""

    def check(request: HttpRequest) -> HttpResponse:
        is_form = request.method == "POST" and not request.path.startswith(
            ("/api/", "/worker/", "/github/webhook/")
        )
        posted = (text for _, texts in (request.POST.lists() if is_form else ()) for text in texts)
        if (
            "\0" in request.path
            or "%00" in request.META.get("QUERY_STRING", "")
            or any("\0" in text for text in posted)
        ):
            raise Http404
        return respond(request)

    return check


def is_on_docs_host(request: HttpRequest) -> bool:
    docs, dashboard = (
        urlsplit(url).netloc for url in (settings.PACELINE_DOCS_URL, settings.PACELINE_URL)
    )
    return docs != dashboard and request.get_host() == docs


def confine_docs_host(respond: View) -> View:
    """Middleware that serves only previews on the docs host, so that it never has a cookie."""

    def check(request: HttpRequest) -> HttpResponse:
        if is_on_docs_host(request):
            if request.path == "/":
                return HttpResponse(DOCS_HOST_GREETING, content_type="text/plain")
            if not request.path.startswith(settings.PREVIEW_PATHS):
                return HttpResponseNotFound()
        return respond(request)

    return check
