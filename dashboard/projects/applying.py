"""Stores a valid configuration, for the command and the admin alike."""

from django.db import transaction
from django.utils import timezone

from benchmarks.config.reading import ProjectFile
from dashboard.projects.models import Configuration, Project
from dashboard.runs.scheduling import requeue_unstarted


@transaction.atomic
def apply_project(file: ProjectFile) -> tuple[Project, str]:
    """Returns the project, and "created", "updated" or "unchanged"."""
    content = {
        "text": file.text,
        "values": file.config.model_dump_json(exclude_unset=True),
        "suite_files": file.files,
    }
    project = Project.objects.select_for_update().filter(name=file.config.name).first()
    if project is None:
        configuration = Configuration.objects.create(**content)
        return Project.objects.create(name=file.config.name, configuration=configuration), "created"
    if all(getattr(project.configuration, key) == value for key, value in content.items()):
        return project, "unchanged"
    project.configuration = Configuration.objects.create(**content)
    project.next_poll_at = timezone.now()
    project.save(update_fields=["configuration", "next_poll_at"])
    requeue_unstarted(project)
    return project, "updated"
