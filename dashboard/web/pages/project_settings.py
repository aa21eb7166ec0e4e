"""What only a project's admins see and change: its configuration, name and existence."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from dashboard.services import projects
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project, differences
from dashboard.services.errors import Declined
from dashboard.storage.projects.models import ApiToken, Role
from dashboard.web import secrets_once
from dashboard.web.access import action, named_project, show
from dashboard.web.forms import ProjectForm
from dashboard.web.paging import page_of, whole_number

_VERSIONS_SHOWN = 10


@login_required
@never_cache
def settings_page(request: HttpRequest, name: str) -> HttpResponse:
    project = named_project(request, name, Role.ADMIN)
    form = ProjectForm(request.POST or None, request.FILES or None, instance=project)
    if form.is_bound:
        with transaction.atomic():
            if form.is_valid():
                project, outcome = apply_project(form.cleaned_data["file"], Actor.of(request))
                applied = f"Changed the configuration to version {project.configuration.version}."
                messages.success(request, applied if outcome == "updated" else "Nothing changed.")
                return redirect("settings", project.name)
    versions = project.versions.only("owner", "version", "actor", "created_at")
    return show(
        request,
        "settings.html",
        project,
        form=form,
        secret=secrets_once.take(request),
        versions=versions.order_by("-version")[:_VERSIONS_SHOWN],
        members=project.members.select_related("user").prefetch_related("user__socialaccount_set"),
        roles=Role.choices,
        tokens=project.tokens.order_by("name"),
        scopes=ApiToken.Scope.values,
        page=page_of(request, project.actions.order_by("-pk")),
    )


@login_required
@never_cache
def version_page(request: HttpRequest, name: str, number: int) -> HttpResponse:
    project = named_project(request, name, Role.ADMIN)
    version = get_object_or_404(project.versions, version=number)
    present = get_object_or_404(project.versions, pk=project.configuration_id)
    return show(
        request,
        "version.html",
        project,
        version=version,
        present=present,
        changes=differences(project.versions.filter(version=number - 1).first(), version),
        way_back=differences(present, version),
    )


@action
def revert(request: HttpRequest, name: str, number: int) -> tuple[str, str]:
    project, seen = named_project(request, name, Role.ADMIN), whole_number(request.POST.get("seen"))
    told = projects.revert(Actor.of(request), project, number, seen or 0)
    return told, reverse("settings", args=[project.name])


@action
def rename(request: HttpRequest, name: str) -> tuple[str, str]:
    project, wanted = named_project(request, name, Role.ADMIN), request.POST.get("name", "").strip()
    if name != project.name:
        raise Declined(f"Meanwhile, it was renamed to {project}. Nothing was changed.")
    return projects.rename(Actor.of(request), project, wanted), reverse("settings", args=[wanted])


@action
def archive(request: HttpRequest, name: str) -> tuple[str, str]:
    project, archived = (
        named_project(request, name, Role.ADMIN),
        request.POST.get("archived") != "no",
    )
    return projects.archive(Actor.of(request), project, archived=archived), ""


@action
def delete(request: HttpRequest, name: str) -> tuple[str, str]:
    project, typed = named_project(request, name, Role.ADMIN), request.POST.get("confirm", "")
    return projects.delete(Actor.of(request), project, typed.strip()), reverse("projects")
