"""Reads a project's remote, and queues what is new."""

import contextlib

from django.utils import timezone
from filelock import FileLock, Timeout

from benchmarks.git import GitError, Repository
from dashboard.forges.interface import ForgeError
from dashboard.forges.registry import forge_of
from dashboard.services.git.mirror import mirror_path
from dashboard.services.git.remote import Remote
from dashboard.services.queue.default_branch import follow_default_branch, follow_tags
from dashboard.storage.projects.models import EventCounter, Project


def poll(project: Project, *, wait: bool = False) -> None:
    """Fetch a project and queue what is new. Skipped during another poll, unless `wait`."""
    path = mirror_path(project)
    with (
        contextlib.suppress(Timeout),
        FileLock(path.with_suffix(".lock"), timeout=-1 if wait else 0),
    ):
        problem = ""
        try:
            project.refresh_from_db()
            forge, config = forge_of(project), project.config
            remote = Remote(Repository.mirror(path), config, forge.pull_refs(config))
            tip = remote.fetch()
            try:
                forge.poll(project, remote, tip)
            except ForgeError as error:  # the branch needs only git
                problem = _count(project, error)
            follow_default_branch(project, remote, tip)
            follow_tags(project, remote)
        except GitError as error:
            problem = _count(project, error)
        Project.objects.filter(pk=project.pk).update(polled_at=timezone.now(), poll_error=problem)


def _count(project: Project, error: Exception) -> str:
    EventCounter.add(EventCounter.Name.FORGE, project.pk, type(error).__name__)
    return str(error)
