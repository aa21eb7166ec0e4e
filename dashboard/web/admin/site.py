"""Puts the admin together."""

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path
from django.views.generic import RedirectView

from dashboard.web.accounts.forms import AdminLoginForm
from dashboard.web.admin import projects, runs, timeline  # noqa: F401  They register their lists.

admin.site.site_header = admin.site.site_title = "Paceline admin"
admin.site.login_form = AdminLoginForm


def _login(request: HttpRequest) -> HttpResponse:
    if request.method == "GET" and request.user.is_authenticated and not request.user.is_staff:
        raise PermissionDenied("The admin is for this server's staff.")
    return admin.site.login(request)


urls: list[URLPattern | URLResolver] = [
    # The timeline's address in the first release.
    path("automerge/entry/", RedirectView.as_view(url="../timelineentry/", query_string=True)),
    path("login/", _login),
    path("", admin.site.urls),
]
