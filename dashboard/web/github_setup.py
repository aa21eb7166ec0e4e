"""Creates a GitHub App through the manifest flow."""

import json
import secrets
from typing import Any
from urllib.parse import quote, urlsplit

from csp.decorators import csp_replace
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from benchmarks.addresses import is_loopback
from benchmarks.config.bot import PUBLIC_API
from dashboard.forges.github.client import Client, GitHubError
from dashboard.forges.github.connecting import (
    EVENTS,
    MERGING_PERMISSIONS,
    PERMISSIONS,
    store_connection,
)
from dashboard.storage.github.models import Connection
from dashboard.web.access import for_superusers


class SetupForm(forms.Form):
    address = forms.RegexField(
        r"^https?://[\w.:\[\]-]+/?$",
        label="GitHub",
        initial="https://github.com",
        error_messages={"invalid": "Give an address such as https://github.example, with no path."},
    )
    organisation = forms.RegexField(
        r"^[\w-]{1,100}$", required=False, help_text="Leave it empty for your own account."
    )
    may_merge = forms.BooleanField(
        required=False, label="May merge", help_text="Asks for write access to the code."
    )
    is_public = forms.BooleanField(
        required=False,
        label="Public",
        help_text="Only a public App can sign in people from outside the organisation.",
    )


def api_url_of(address: str) -> str:
    scheme, host = urlsplit(address)[:2]
    if host == "github.com":
        return PUBLIC_API
    return f"{scheme}://api.{host}" if host.endswith(".ghe.com") else f"{scheme}://{host}/api/v3"


@for_superusers
@csp_replace({"form-action": ["http:", "https:"]})  # whichever GitHub the admin names
def start(request: HttpRequest) -> HttpResponse:
    form = SetupForm(request.POST or None)
    context: dict[str, Any] = {"form": form, "connections": Connection.objects.all()}
    if form.is_valid():
        address, owner = form.cleaned_data["address"].rstrip("/"), form.cleaned_data["organisation"]
        state = secrets.token_urlsafe(24)
        request.session["github setup"] = {"state": state, "api_url": api_url_of(address)}
        within = f"/organizations/{owner}" if owner else ""
        context["target"] = f"{address}{within}/settings/apps/new?state={state}"
        context["manifest"] = json.dumps(_manifest(form.cleaned_data))
    return render(request, "github_setup.html", context)


@for_superusers
def finish(request: HttpRequest) -> HttpResponse:
    begun, code = request.session.get("github setup"), request.GET.get("code")
    state = request.GET.get("state", "").encode()
    if not begun or not code or not secrets.compare_digest(begun["state"].encode(), state):
        messages.error(request, "This set-up was not begun in this browser. Start it again.")
        return redirect("github_setup")
    try:
        with Client(Connection(api_url=begun["api_url"])) as client:
            app = client.call("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    except GitHubError as error:
        messages.error(request, f"{error}. Reload GitHub's last page, or start again.")
        return redirect("github_setup")
    connection = Connection(
        api_url=begun["api_url"],
        app_id=app["id"],
        login=f"{app['slug']}[bot]",
        page_url=app["html_url"],
    )
    connection.private_key, connection.webhook_secret = app["pem"], app.get("webhook_secret") or ""
    store_connection(connection)
    del request.session["github setup"]
    messages.success(request, "The App is created. Now install it on your repositories.")
    return redirect("github_setup")


def _manifest(asked: dict[str, Any]) -> dict[str, Any]:
    site = settings.PACELINE_URL
    manifest = {
        "name": f"Paceline {secrets.token_hex(2)}",  # it must be unique on all of GitHub
        "url": site,
        "redirect_url": site + reverse("github_setup_done"),
        "public": asked["is_public"],
        "callback_urls": [site + "/accounts/github/login/callback/"],
        "default_permissions": PERMISSIONS | (MERGING_PERMISSIONS if asked["may_merge"] else {}),
    }
    # GitHub refuses a hook that it could never reach. Polling then does its work.
    if not is_loopback(site):
        hook = {"url": site + reverse("github_webhook"), "active": True}
        manifest |= {"hook_attributes": hook, "default_events": EVENTS}
    return manifest
