"""What holds for every request."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


def refuse_nul(respond: View) -> View:
    """No name holds a NUL, and PostgreSQL raises when asked for one."""

    def check(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            raise Http404
        return respond(request)

    return check
