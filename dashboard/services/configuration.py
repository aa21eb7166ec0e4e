"""Stores a valid configuration, for the command and the admin alike."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.config.reading import ProjectFile
from dashboard.services.queue.scheduling import requeue_unstarted
from dashboard.storage.projects.models import Configuration, Project, PullRequest


@transaction.atomic
def apply_project(file: ProjectFile) -> tuple[Project, str]:
    """Returns the project, and "created", "updated" or "unchanged"."""
    content = {
        "text": file.text,
        "values": file.config.model_dump_json(exclude_unset=True),
        "suite_files": file.files,
    }
    project = Project.objects.select_for_update(no_key=True).filter(name=file.config.name).first()
    if project is None:
        configuration = Configuration.objects.create(**content)
        return Project.objects.create(name=file.config.name, configuration=configuration), "created"
    if all(getattr(project.configuration, key) == value for key, value in content.items()):
        return project, "unchanged"
    project.configuration = Configuration.objects.create(**content)
    project.next_poll_at = timezone.now()
    project.save(update_fields=["configuration", "next_poll_at"])
    requeue_unstarted(project)
    recently = timezone.now() - timedelta(days=file.config.recent_days)
    opened = project.pull_requests.filter(state=PullRequest.State.OPEN)
    if not file.config.github:  # plain git takes many a squashed pull request for open
        opened = opened.filter(pushed_at__gte=recently)
    project.refreshes.filter(key__in=opened.values("key")).update(due_at=timezone.now())
    return project, "updated"
