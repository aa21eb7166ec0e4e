"""Checks that GitHub allows what a project has switched on."""

from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse

from benchmarks.config.bot import GitHub
from dashboard.forges.github.client import Client, GitHubError
from dashboard.forges.github.connecting import (
    EVENTS,
    connection_of,
    find_installation,
    link_project,
)
from dashboard.forges.github.repository import Repo
from dashboard.forges.interface import Diagnosis
from dashboard.storage.projects.models import Project

_LEVELS = {"read": 1, "write": 2, "admin": 3}


def check_github(project: Project, github: GitHub) -> Iterator[Diagnosis]:
    subject = f"{project}: GitHub"
    try:
        with Client(connection_of(project)) as client:
            name = link_project(project, client).full_name
            yield Diagnosis("ok", subject, f"{client.connection.login} reads {name}")
            if name.lower() != github.repository.lower():
                yield Diagnosis(
                    "note",
                    subject,
                    f"it is now called {name}",
                    "update `repository` and `github.repository`",
                )
            check = _check_app if client.connection.app_id else _check_token
            yield from check(subject, client, name, github)
            yield _check_webhook(subject, client)
    except GitHubError as error:
        mend = "check the name and the credentials; `paceline github connect` replaces them"
        yield Diagnosis("fault", subject, str(error), mend)
    if not _writes(github):
        mend = "switch on comment, check, remove_label or merge in [github]"
        yield Diagnosis("note", subject, "shadow mode: nothing is written", mend)


def _writes(github: GitHub) -> bool:
    return github.comment != "off" or github.check or github.remove_label or github.merge


def _check_app(subject: str, client: Client, name: str, github: GitHub) -> Iterator[Diagnosis]:
    installation = find_installation(client, name)
    needed = {
        "actions": "read",
        "checks": "write" if github.check else "read",
        "contents": "write" if github.merge else "read",
        "pull_requests": "write"
        if github.comment != "off" or github.remove_label or github.merge
        else "read",
        "statuses": "read",
    }
    lacking = [
        f"{permission}: {level}"
        for permission, level in needed.items()
        if _LEVELS.get(installation.permissions.get(permission, ""), 0) < _LEVELS[level]
    ]
    if lacking:
        mend = "grant that in the App's settings, then accept it in the installation's"
        yield Diagnosis("fault", subject, f"the App lacks {', '.join(lacking)}", mend)
    else:
        yield Diagnosis("ok", subject, "the App has the permissions")
    if github.merge and installation.permissions.get("workflows") != "write":
        text = "GitHub may refuse to merge a change to a workflow file"
        yield Diagnosis("note", subject, text, "grant workflows: write, or merge those by hand")
    if unheard := [event for event in EVENTS if event not in installation.events]:
        text = f"the App is not subscribed to {', '.join(unheard)}, so polling must find those"
        yield Diagnosis("note", subject, text, "subscribe in the App's settings")


def _check_token(subject: str, client: Client, name: str, github: GitHub) -> Iterator[Diagnosis]:
    login = client.connection.login
    # Asking who has write access takes write access.
    if Repo(client, name).can_write(login):
        yield Diagnosis("ok", subject, f"{login} has write access; the gate is a commit status")
    else:
        yield Diagnosis(
            "fault", subject, f"{login} has no write access", "add that account as a collaborator"
        )
    scopes = client.send("GET", "/user").headers.get("x-oauth-scopes")
    if scopes is not None and not {"repo", "public_repo"} & set(scopes.replace(",", " ").split()):
        yield Diagnosis(
            "fault", subject, "the token lacks the scope `repo`", "make a token that has it"
        )


def _check_webhook(subject: str, client: Client) -> Diagnosis:
    hook = settings.PACELINE_URL + reverse("github_webhook")
    if not client.connection.webhook_secret:
        mend = f"for prompt answers, connect with --webhook-secret, and send webhooks to {hook}"
        return Diagnosis("note", subject, "it has no webhook secret, so it relies on polling", mend)
    if latest := client.connection.events.order_by("pk").last():
        return Diagnosis(
            "ok", subject, f"the last webhook came at {latest.received_at:%Y-%m-%d %H:%M} UTC"
        )
    mend = f"for prompt answers, send webhooks to {hook}"
    return Diagnosis("note", subject, "no webhook has come lately, so it relies on polling", mend)
