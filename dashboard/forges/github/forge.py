"""GitHub as a `Forge`."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.schema import Config
from dashboard.forges.github.builds import look_for_ci_builds
from dashboard.forges.github.client import Client
from dashboard.forges.github.connecting import connection_of, link_project
from dashboard.forges.github.doctor import check_github
from dashboard.forges.github.polling import mark_changed_pulls
from dashboard.forges.github.refresh import refresh
from dashboard.forges.github.repository import Repo
from dashboard.forges.interface import Diagnosis
from dashboard.services.git.remote import Remote
from dashboard.services.queue.build_news import note_gone
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Build

_RESERVE = 0.2  # of the hourly limit, for urgent refreshes


class GitHubForge:
    def serves(self, config: Config) -> bool:
        return config.github is not None

    def pull_refs(self, config: Config) -> str:
        """No refs are fetched, since the API lists the open pull requests."""
        return ""

    def poll(self, project: Project, remote: Remote, tip: str) -> None:
        with _repository(project, link_anew=True) as (repo, link):
            if not (link.is_short_of_requests and link.gets_webhooks):
                mark_changed_pulls(repo, link, remote)

    def look_for_builds(self, project: Project) -> None:
        builds, now = project.config.builds, timezone.now()
        if (builds.artifact or builds.check) and project.builds.filter(due_at__lte=now).exists():
            with _repository(project) as (repo, link):
                look_for_ci_builds(repo, link)

    def refresh(self, project: Project, key: str) -> timedelta | None:
        with _repository(project) as (repo, link):
            return refresh(repo, link, int(key)) if key.isdecimal() else None

    def is_short_of_requests(self, project: Project) -> bool:
        link = RepositoryLink.objects.filter(project=project).first()
        return link is not None and link.is_short_of_requests

    def diagnose(self, project: Project) -> Iterator[Diagnosis]:
        assert project.config.github
        return check_github(project, project.config.github)


def artifact_url(project: Project, commit: str) -> str:
    """A short-lived address of a commit's artifact. Empty, and noted, if there is none."""
    build = project.builds.filter(commit=commit, status=Build.Status.READY).first()
    if not (build and build.artifact_id and project.config.github):
        return ""
    with _repository(project) as (repo, _):
        url = repo.artifact_url(build.artifact_id)
    if not url:
        note_gone(project, commit, f"its artifact {project.config.builds.artifact} has expired")
    return url


@contextlib.contextmanager
def _repository(
    project: Project, *, link_anew: bool = False
) -> Iterator[tuple[Repo, RepositoryLink]]:
    """A project's repository. Afterwards, what is left of the rate limit is stored."""
    assert project.config.github
    name = project.config.github.repository
    with Client(connection_of(project)) as client:
        link = RepositoryLink.objects.filter(project=project, configured_name=name).first()
        if link_anew or not link or bool(link.installation_id) != bool(client.connection.app_id):
            link = link_project(project, client)
        link.project, client.installation_id = project, link.installation_id
        try:
            yield Repo(client, link.full_name), link
        finally:
            if budget := client.budget:
                RepositoryLink.objects.filter(pk=link.pk).update(
                    requests_left=budget.remaining, short_until=budget.short_until(_RESERVE)
                )
