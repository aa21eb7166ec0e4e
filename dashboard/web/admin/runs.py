"""The admin's lists of runs and workers."""

from collections.abc import Callable

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ActionForm
from django.db.models import QuerySet
from django.http import HttpRequest

from benchmarks.messages import ANY_POOL
from dashboard.reports.pool_view import pools_of
from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.roles import projects_of
from dashboard.storage.projects.models import Role
from dashboard.storage.runs.models import Run, Worker
from dashboard.web.access import cleaned, require
from dashboard.web.admin.base import ProjectRowsAdmin, act_on
from dashboard.web.pages.runs import PRIORITIES, PriorityForm, ReasonForm
from dashboard.web.pages.workers import SpanForm, administered_by


class _RunActionForm(ActionForm):
    suite = forms.CharField(required=False, label="Only suite:")
    priority = forms.ChoiceField(required=False, choices=[("", "–"), *PRIORITIES])
    reason = forms.CharField(required=False, label="Reason to void:")


class _WorkerActionForm(ActionForm):
    start = forms.CharField(required=False, label="Void from (UTC):")
    end = forms.CharField(required=False, label="to:")
    reason = forms.CharField(required=False)


def _on_runs(
    request: HttpRequest, runs: QuerySet[Run], action: Callable[[Actor, Run], str]
) -> None:
    def checked(actor: Actor, run: Run) -> str:
        require(request, run.project, Role.MAINTAINER)
        return action(actor, run)

    act_on(request, runs, checked)


@admin.register(Run)
class RunAdmin(ProjectRowsAdmin):
    list_display = ["id", "project", "kind", "pull_request", "pool", "priority", "state", "verdict"]
    list_filter = ["kind", "state"]
    search_fields = ["=project__name", "^head"]
    fields = [field.name for field in Run._meta.fields]
    action_form = _RunActionForm
    actions = ["rerun", "cancel", "reprioritise", "void"]

    @admin.action(description="Rerun", permissions=["change"])
    def rerun(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        suite = request.POST.get("suite", "").strip() or None
        _on_runs(request, runs, lambda actor, run: actions.rerun(actor, run, suite)[1])

    @admin.action(description="Cancel", permissions=["change"])
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        _on_runs(request, runs, actions.cancel)

    @admin.action(description="Set the priority", permissions=["change"])
    def reprioritise(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        form = PriorityForm(request.POST)
        _on_runs(
            request, runs, lambda actor, run: actions.reprioritise(actor, run, **cleaned(form))
        )

    @admin.action(description="Void", permissions=["change"])
    def void(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        form = ReasonForm(request.POST)
        _on_runs(request, runs, lambda actor, run: actions.void_run(actor, run, **cleaned(form)))


@admin.register(Worker)
class WorkerAdmin(ProjectRowsAdmin):
    list_display = ["name", "pool", "testbed", "paused", "sandbox", "seen_at"]
    action_form = _WorkerActionForm
    actions = ["pause", "resume", "void"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Worker]:
        if request.user.is_superuser:
            return Worker.objects.all()
        pools = pools_of(projects_of(request.user))
        return Worker.objects.filter(pool__in=[*pools, ANY_POOL] if pools else [])

    @admin.action(description="Pause", permissions=["change"])
    def pause(self, request: HttpRequest, workers: QuerySet[Worker], paused: bool = True) -> None:
        def action(actor: Actor, worker: Worker) -> str:
            administered_by(request, worker)
            return actions.pause(actor, worker, paused=paused)

        act_on(request, workers, action)

    @admin.action(description="Resume", permissions=["change"])
    def resume(self, request: HttpRequest, workers: QuerySet[Worker]) -> None:
        self.pause(request, workers, paused=False)

    @admin.action(description="Void a time range", permissions=["change"])
    def void(self, request: HttpRequest, workers: QuerySet[Worker]) -> None:
        def action(actor: Actor, worker: Worker) -> str:
            projects, form = administered_by(request, worker), cleaned(SpanForm(request.POST))
            return actions.void_worker(
                actor, projects, worker, (form["start"], form["end"]), form["reason"]
            )

        act_on(request, workers, action)
