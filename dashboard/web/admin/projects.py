"""The admin's lists of projects, pull requests and audited actions."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ActionForm
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.errors import Declined
from dashboard.services.roles import projects_of
from dashboard.storage.projects.models import Action, Project, PullRequest, Role
from dashboard.web.access import require
from dashboard.web.admin.base import ProjectRowsAdmin, act_on
from dashboard.web.forms import ProjectForm


@admin.register(Project)
class ProjectAdmin(admin.ModelAdmin[Project]):
    """The admin of projects. It needs the role admin, as a build command runs on the workers."""

    form = ProjectForm
    list_display = ["name", "polled_at", "poll_error"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        return Project.objects.filter(
            pk__in=[each.pk for each in projects_of(request.user, Role.ADMIN)]
        )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(request.user.is_superuser)

    def has_delete_permission(self, request: HttpRequest, obj: Project | None = None) -> bool:
        return False  # its Settings page does that

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        obj.pk = apply_project(form.cleaned_data["file"], Actor.of(request))[0].pk
        obj.refresh_from_db()


class _ApprovalForm(ActionForm):
    commit = forms.CharField(required=False, label="Full SHA that you have read:")


@admin.register(PullRequest)
class PullRequestAdmin(ProjectRowsAdmin):
    list_display = ["key", "project", "title", "author", "state", "hold", "head"]
    list_filter = ["state", "hold"]
    search_fields = ["key", "title"]
    action_form = _ApprovalForm
    actions = ["approve"]

    @admin.action(description="Approve a fork's commit", permissions=["change"])
    def approve(self, request: HttpRequest, pulls: QuerySet[PullRequest]) -> None:
        def action(actor: Actor, pull: PullRequest) -> str:
            require(request, pull.project, Role.MAINTAINER)
            if not (commit := request.POST.get("commit", "").strip()):
                raise Declined("Give the full SHA of the commit that you have read.")
            return actions.approve(actor, pull, commit)

        act_on(request, pulls, action)


@admin.register(Action)
class ActionAdmin(ProjectRowsAdmin):
    list_display = ["at", "project", "actor", "text"]
    search_fields = ["actor", "text"]
