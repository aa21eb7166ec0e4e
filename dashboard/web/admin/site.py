"""Puts the admin together."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, path
from django.views.generic import RedirectView

from dashboard.web.accounts.forms import AdminLoginForm
from dashboard.web.admin import projects, runs, timeline  # noqa: F401  They register their lists.

admin.site.site_header = admin.site.site_title = "Paceline admin"
admin.site.login_form = AdminLoginForm

urls: list[URLPattern | URLResolver] = [
    # The timeline's address in the first release.
    path("automerge/entry/", RedirectView.as_view(url="../timelineentry/", query_string=True)),
    path("", admin.site.urls),
]
