"""Reads a project's remote, and queues what is new."""

import contextlib

from django.utils import timezone
from filelock import FileLock, Timeout

from benchmarks.git import GitError, Repository
from dashboard.forges import plain_git
from dashboard.forges.default_branch import follow_default_branch
from dashboard.forges.mirror import mirror_path
from dashboard.forges.remote import Remote
from dashboard.github.client import GitHubError
from dashboard.github.polling import mark_changed_pulls
from dashboard.projects.models import Project

_MOST_NEW_COMMITS = 1000


def poll(project: Project) -> None:
    """Does nothing while another poll of the project is under way."""
    path = mirror_path(project)
    with contextlib.suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
        problem = ""
        try:
            project.refresh_from_db()
            remote = Remote(Repository.mirror(path), project.config)
            tip = remote.fetch()
            if not project.config.github:
                plain_git.follow_pull_requests(project, remote, tip)
            if tip != project.tip:
                follow_default_branch(project, remote.first_parents(tip, _MOST_NEW_COMMITS))
            if project.config.github:
                mark_changed_pulls(project, remote)
        except (GitError, GitHubError) as error:
            problem = str(error)
        Project.objects.filter(pk=project.pk).update(polled_at=timezone.now(), poll_error=problem)
