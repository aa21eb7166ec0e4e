"""What holds for every request."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotFound

DOCS_HOST_GREETING = "Paceline serves API docs previews here.\n"
View = Callable[[HttpRequest], HttpResponse]
_PREVIEWS = ("/docs/", "/docs-pass/")
_POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self'",
    "connect-src": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}


def refuse_nul(respond: View) -> View:
    """No name holds a NUL, and PostgreSQL raises when asked for one."""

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


def set_content_policy(respond: View) -> View:
    def add(request: HttpRequest) -> HttpResponse:
        answer = respond(request)
        if not request.path.startswith(_PREVIEWS):  # they have a sandbox of their own
            # Browsers hold a form's redirects to this too, and signing in may lead to these.
            targets = f"'self' {settings.PACELINE_DOCS_URL} {settings.PACELINE_GITHUB_URL}"
            if request.path == "/github/setup/":
                targets = "http: https:"  # whichever GitHub the admin names
            policy = _POLICY | {"form-action": targets}
            answer["Content-Security-Policy"] = "; ".join(map(" ".join, policy.items()))
        return answer

    return add


def is_on_docs_host(request: HttpRequest) -> bool:
    docs, dashboard = (
        urlsplit(url).netloc for url in (settings.PACELINE_DOCS_URL, settings.PACELINE_URL)
    )
    return docs != dashboard and request.get_host() == docs


def confine_docs_host(respond: View) -> View:
    """Nobody can sign in there, so it never has a cookie."""

    def check(request: HttpRequest) -> HttpResponse:
        if is_on_docs_host(request):
            if request.path == "/":
                return HttpResponse(DOCS_HOST_GREETING, content_type="text/plain")
            if not request.path.startswith(_PREVIEWS):
                return HttpResponseNotFound()
        return respond(request)

    return check
