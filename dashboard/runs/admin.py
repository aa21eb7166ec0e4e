from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.runs import scheduling
from dashboard.runs.models import Run, Worker


@admin.register(Run)
class RunAdmin(admin.ModelAdmin[Run]):
    list_display = ["id", "project", "kind", "pull_request", "pool", "state", "verdict"]
    list_filter = ["project", "kind", "state", "verdict"]
    readonly_fields = [field.name for field in Run._meta.fields]
    actions = ["rerun", "cancel"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    @admin.action(description="Rerun", permissions=["change"])
    def rerun(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        for run in runs:
            try:
                messages.success(request, f"Queued {scheduling.rerun(run, request.user.pk)}.")
            except scheduling.CannotRerun as refusal:
                messages.error(request, f"{run}: {refusal}")

    @admin.action(description="Cancel", permissions=["change"])
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        scheduling.cancel(runs, f"{request.user} asked", by_hand=True)


@admin.register(Worker)
class WorkerAdmin(admin.ModelAdmin[Worker]):
    list_display = readonly_fields = fields = ("name", "pool", "testbed", "seen_at")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
