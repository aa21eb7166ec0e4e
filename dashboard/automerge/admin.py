from django.contrib import admin

from dashboard.automerge.models import Entry
from dashboard.projects.admin_base import ProjectRowsAdmin


@admin.register(Entry)
class EntryAdmin(ProjectRowsAdmin):
    project_path = "pull_request__project"
    list_display = ["at", "pull_request", "actor", "title"]
    fields = ["at", "pull_request", "actor", "title", "head", "details"]
    search_fields = ["actor", "title"]
