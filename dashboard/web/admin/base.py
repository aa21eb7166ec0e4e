"""What all of the admin's lists share: they follow roles, and their actions are the pages' own."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.services.roles import projects_of

Row = TypeVar("Row", bound=Model)


class ProjectRowsAdmin(admin.ModelAdmin[Any]):
    """A read-only admin list of the visitor's projects' rows, changed only through actions."""

    project_path = "project"
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        if request.user.is_superuser:
            return rows
        return rows.filter(**{f"{self.project_path}__in": projects_of(request.user)})

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.get_fields(request, obj)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields or self.list_display

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def act_on(request: HttpRequest, rows: Iterable[Row], action: Callable[[Actor, Row], str]) -> None:
    for row in rows:
        try:
            messages.success(request, action(Actor.of(request), row))
        except (Declined, PermissionDenied) as refusal:
            is_named = str(row).lower() in str(refusal).lower()
            messages.error(request, str(refusal) if is_named else f"{row}: {refusal}")
