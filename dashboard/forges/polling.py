"""Reads a project's remote, and queues what is new."""

from dashboard.forges.registry import forge_of
from dashboard.forges.interface import ForgeError
import contextlib

from django.utils import timezone
from filelock import FileLock, Timeout

from benchmarks.git import GitError, Repository
from dashboard.forges import plain_git
from dashboard.forges.default_branch import follow_default_branch, follow_tags
from dashboard.forges.mirror import mirror_path
from dashboard.forges.remote import Remote
from dashboard.github.client import GitHubError
from dashboard.github.polling import mark_changed_pulls
from dashboard.projects.models import Project, Tally


def poll(project: Project, *, wait: bool = False) -> None:
    """Unless told to `wait`, it does nothing while another poll of the project is under way."""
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
    Tally.add(Tally.Name.FORGE, project.pk, type(error).__name__)
    return str(error)
