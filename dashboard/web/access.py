"""Object lookup and permission checks for pages. A private project is a 404 to non-members."""

import functools
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Model, QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import defaults
from django.views.decorators.http import require_POST

from dashboard.services.errors import Declined
from dashboard.services.roles import role_of
from dashboard.storage.projects.models import Project, Role

Owned = TypeVar("Owned", bound=Model)


def require(request: HttpRequest, project: Project, least: Role = Role.VIEWER) -> Project:
    if (role := role_of(request.user, project)) is None:
        raise Http404
    if role < least:
        raise PermissionDenied(f"This needs the role {least.label} in {project}.")
    if project.archived_at and least is Role.MAINTAINER:
        raise PermissionDenied(project.why_inactive)
    return project


def named_project(request: HttpRequest, name: str, least: Role = Role.VIEWER) -> Project:
    if not (project := Project.named(name)):
        raise Http404
    return require(request, project, least)


def owned(
    request: HttpRequest, rows: QuerySet[Owned], number: int, least: Role = Role.VIEWER
) -> Owned:
    """Fetch a project's row by id, if the visitor has at least that role in the project."""
    found: Any = get_object_or_404(rows.select_related("project__configuration"), pk=number)
    require(request, found.project, least)
    return found  # type: ignore[no-any-return]


def show(request: HttpRequest, template: str, project: Project, **context: Any) -> HttpResponse:
    role = role_of(request.user, project) or 0
    maintains = role >= Role.MAINTAINER and not project.archived_at
    rights = {"maintains": maintains, "administers": role >= Role.ADMIN}
    return render(request, template, {"project": project, **rights, **context})


def cleaned(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        problems = (
            f"{form[name].label}: {' '.join(map(str, errors))}"
            for name, errors in form.errors.items()
        )
        raise Declined(" ".join(problems))
    return form.cleaned_data


def action(view: Callable[..., tuple[str, str]]) -> Callable[..., HttpResponse]:
    """Wrap a POST view that returns a message and a target URL. Declined redirects back."""

    @require_POST
    @functools.wraps(view)
    def respond(request: HttpRequest, **route: Any) -> HttpResponse:
        back = _previous_page(request)
        if not request.user.is_authenticated:
            return redirect_to_login(back)
        try:
            message, target = view(request, **route)
        except Declined as refusal:
            messages.error(request, str(refusal))
            return redirect(back)
        messages.success(request, message)
        return redirect(target or back)

    return respond


def for_superusers(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Ask a visitor to sign in, and tell one who has that it is not enough."""

    @login_required
    @functools.wraps(view)
    def respond(request: HttpRequest, **route: Any) -> HttpResponseBase:
        if not request.user.is_superuser:
            raise PermissionDenied("This needs a superuser of this server.")
        return view(request, **route)

    return respond


def expired_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a form whose CSRF token is refused, with what was typed into it."""
    typed = [
        (name, text)
        for name, text in request.POST.items()
        if text and name in ("text", "note", "reason", "owner")
    ]
    context = {"typed": typed, "back": _previous_page(request), "next": _previous_page(request)}
    return render(request, "expired_form.html", context, status=HTTPStatus.FORBIDDEN)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's handler for status 400. Only a filter's refusal is worded for the visitor."""
    if not isinstance(exception, BadRequest):
        return defaults.bad_request(request, exception)
    context = {"problem": str(exception)}
    return render(request, "unknown_choice.html", context, status=HTTPStatus.BAD_REQUEST)


def _previous_page(request: HttpRequest) -> str:
    back = request.headers.get("Referer", "")
    return back if url_has_allowed_host_and_scheme(back, request.get_host()) else "/"
