from django.contrib import admin
from django.http import HttpRequest

from dashboard.automerge.models import Entry


@admin.register(Entry)
class EntryAdmin(admin.ModelAdmin[Entry]):
    """An audit trail is only read."""

    list_display = ["at", "pull_request", "actor", "title"]
    list_filter = ["pull_request__project"]
    search_fields = ["actor", "title"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False
