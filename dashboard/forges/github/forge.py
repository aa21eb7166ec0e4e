"""GitHub as a `Forge`."""

from collections.abc import Iterator
from datetime import timedelta

from benchmarks.config.schema import Config
from dashboard.forges.github.client import Client
from dashboard.forges.github.connecting import connection_of, link_project
from dashboard.forges.github.doctor import check_github
from dashboard.forges.github.polling import mark_changed_pulls
from dashboard.forges.github.refresh import refresh
from dashboard.forges.github.repository import Repo
from dashboard.forges.interface import Diagnosis
from dashboard.services.git.remote import Remote
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import Project


class GitHubForge:
    def serves(self, config: Config) -> bool:
        return config.github is not None

    def pull_refs(self, config: Config) -> str:
        """No refs are fetched, since the API lists the open pull requests."""
        return ""

    def poll(self, project: Project, remote: Remote, tip: str) -> None:
        mark_changed_pulls(project, remote)

    def refresh(self, project: Project, key: str) -> timedelta | None:
        assert project.config.github
        name = project.config.github.repository
        with Client(connection_of(project)) as client:
            link = RepositoryLink.objects.filter(project=project, configured_name=name).first()
            if not link or bool(link.installation_id) != bool(client.connection.app_id):
                link = link_project(project, client)
            link.project, client.installation_id = project, link.installation_id
            repo = Repo(client, link.full_name)
            return refresh(repo, link, int(key)) if key.isdecimal() else None

    def diagnose(self, project: Project) -> Iterator[Diagnosis]:
        assert project.config.github
        return check_github(project, project.config.github)
