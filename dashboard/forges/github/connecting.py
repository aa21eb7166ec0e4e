"""Stores credentials once GitHub has accepted them, and links projects to their repositories."""

import contextlib
from http import HTTPStatus

from dashboard.forges.github import payloads
from dashboard.forges.github.client import Client, GitHubError, GitHubRefused
from dashboard.forges.github.repository import parse
from dashboard.storage.github.models import Connection, RepositoryLink
from dashboard.storage.projects.models import Project

PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "read",
    "issues": "read",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "read",
}
MERGING_PERMISSIONS = {"contents": "write"}
EVENTS = [
    "check_run", "check_suite", "issue_comment", "merge_group", "pull_request",
    "pull_request_review", "push", "repository", "status", "workflow_run",
]  # fmt: skip


def connect(candidate: Connection) -> Connection:
    """Check credentials with GitHub, then store them in place of any earlier ones."""
    with Client(candidate) as client:
        if candidate.app_id:
            app = client.call("GET", "/app", as_app=True)
            candidate.login, candidate.page_url = f"{app['slug']}[bot]", app["html_url"]
        else:
            candidate.login = client.call("GET", "/user")["login"]
    return store_connection(candidate)


def store_connection(connection: Connection) -> Connection:
    earlier = Connection.objects.filter(api_url=connection.api_url)
    connection.pk = earlier.values_list("pk", flat=True).first()
    connection.save()
    connection.links.update(installation_id=None)
    return connection


def connection_of(project: Project) -> Connection:
    assert project.config.github
    url = project.config.github.api_url
    if connection := Connection.objects.filter(api_url=url).first():
        return connection
    raise GitHubError(
        f"there are no credentials for {url}; open /github/setup/, or run `paceline github connect`"
    )


def find_installation(client: Client, name: str) -> payloads.Installation:
    try:
        found = client.call("GET", f"/repos/{name}/installation", as_app=True)
    except GitHubRefused as refusal:
        if refusal.status != HTTPStatus.NOT_FOUND:
            raise
        where = f"{client.connection.page_url}/installations/new"
        raise GitHubError(f"the App is not installed on {name}; install it at {where}") from None
    return parse(payloads.Installation, found)


def link_project(project: Project, client: Client) -> RepositoryLink:
    """Link a project to its repository, following a rename, and set the client's installation."""
    assert project.config.github
    configured = project.config.github.repository
    known = RepositoryLink.objects.filter(project=project, configured_name=configured).first()
    name = known.full_name if known else configured
    found = None
    if client.connection.app_id and known and known.installation_id:
        client.installation_id = known.installation_id
        with contextlib.suppress(GitHubRefused):  # the App may have been installed anew
            found = _read_repository(client, name)
    if not found and client.connection.app_id:
        client.installation_id = find_installation(client, name).id
    found = found or _read_repository(client, name)
    earlier = RepositoryLink.objects.filter(project=project).first()
    if earlier and earlier.repository_id != found.id and project.pull_requests.exists():
        raise GitHubError(
            f"{name} is not the repository that this project has followed ({earlier}); "
            "set github.repository to that one's present name, or add a new project"
        )
    names = sorted({*project.known_names, configured.lower(), found.full_name.lower()})
    Project.objects.filter(pk=project.pk).update(private_on_forge=found.private, known_names=names)
    fields = {
        "connection": client.connection,
        "configured_name": configured,
        "full_name": found.full_name,
        "repository_id": found.id,
        "installation_id": client.installation_id,
    }
    return RepositoryLink.objects.update_or_create(project=project, defaults=fields)[0]


def _read_repository(client: Client, name: str) -> payloads.RepositoryDetails:
    return parse(payloads.RepositoryDetails, client.call("GET", f"/repos/{name}"))
