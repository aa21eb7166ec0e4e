"""The admin's list of pull requests' timeline entries."""

from django.contrib import admin

from dashboard.storage.automerge.models import TimelineEntry
from dashboard.web.admin.base import ProjectRowsAdmin


@admin.register(TimelineEntry)
class TimelineAdmin(ProjectRowsAdmin):
    project_path = "pull_request__project"
    list_display = ["at", "pull_request", "actor", "title"]
    fields = ["at", "pull_request", "actor", "title", "head", "details"]
    search_fields = ["actor", "title"]
