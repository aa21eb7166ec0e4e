"""Tracks whether someone without write access pushed. In doubt, it assumes so."""

from datetime import datetime

from django.utils import timezone

from dashboard.forges.github import payloads
from dashboard.forges.github.repository import Repo
from dashboard.storage.projects.models import PullRequest


def account_for_push(repo: Repo, pull: PullRequest, head: str) -> None:
    """Record an anonymous push for any move from `pull.head` to `head` that no event explains."""
    pushes = pull.project.pushes.filter(number=int(pull.key))
    before = dict(pushes.exclude(sender="").order_by("at").values_list("after", "before"))
    while head != pull.head and head in before:
        head = before.pop(head)
    if head != pull.head and not _is_branch_update(repo, pull, head):
        pull.project.pushes.update_or_create(
            number=int(pull.key), before=pull.head, after=head, defaults={"at": timezone.now()}
        )


def pushed_by_outsider(repo: Repo, pull: PullRequest, since: datetime) -> bool:
    pushes = pull.project.pushes.filter(number=int(pull.key), at__gte=since)
    return not all(
        _is_insider(repo, pull, each) for each in pushes.values_list("sender", flat=True)
    )


def _is_insider(repo: Repo, pull: PullRequest, login: str) -> bool:
    """Whether it is a writer, this bot or a listed one. A fork's owner can install other bots."""
    return login in (repo.login, *pull.project.config.automerge.merge_bots) or repo.can_write(login)


def _is_branch_update(repo: Repo, pull: PullRequest, head: str) -> bool:
    """Whether `head` is a merge onto the earlier head that GitHub signed, made for an insider."""
    commit = repo.read(payloads.CommitDetails, f"/commits/{head}", per_page=1)
    return (
        len(commit.parents) == 2
        and commit.parents[0].sha == pull.head
        and commit.commit.verification.verified
        and bool(commit.committer and commit.committer.login == "web-flow")
        and bool(commit.author and _is_insider(repo, pull, commit.author.login))
    )
