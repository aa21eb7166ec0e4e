"""Marks the pull requests that have changed, whether or not an event said so."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.forges.github import payloads
from dashboard.forges.github.repository import Repo
from dashboard.services.git.remote import Remote
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.github.models import PullRequestSync, RepositoryLink
from dashboard.storage.projects.models import Project, PullRequest, Refresh

_AT_ONCE, _WHEN_FREE = timedelta(0), timedelta.resolution
_IDLE_AFTER = timedelta(hours=1)
_POLLS_WITH_WEBHOOKS = 10
_QUEUE_BRANCHES = "refs/heads/gh-readonly-queue/"


class _Seen(NamedTuple):
    head: str
    labels: list[str]
    updated_at: datetime | None


def mark_changed_pulls(repo: Repo, link: RepositoryLink, remote: Remote) -> None:
    project, listed = link.project, {str(each.number): each for each in repo.open_pulls()}
    opened = project.pull_requests.filter(state=PullRequest.State.OPEN)
    for branch in opened.exclude(ref__startswith="refs/pull/"):  # from its days on plain git
        branch.close(PullRequest.State.CLOSED)
        align_runs(branch)
    stored = {
        row[0]: _Seen(*row[1:])
        for row in opened.values_list("key", "head", "labels", "sync__updated_at")
    }
    delays = {key: _delay(link, each, stored.get(key)) for key, each in listed.items()}
    delays |= dict.fromkeys(
        [*(stored.keys() - listed), *_follow_merge_queue(project, remote)], _AT_ONCE
    )
    # One that keeps failing has its own, slower pace.
    failing = project.refreshes.filter(failures__gt=0).exclude(due_at=None, routine_at=None)
    skipped = set(failing.values_list("key", flat=True))
    for key, delay in delays.items():
        if delay == _AT_ONCE and key not in skipped:
            Refresh.mark(project.pk, key)
        elif delay and key not in skipped:
            Refresh.mark_routine(project.pk, key, delay)


def _delay(
    link: RepositoryLink, listed: payloads.PullDetails, seen: _Seen | None
) -> timedelta | None:
    """How long a listed pull request's refresh can wait. None if it needs none."""
    if seen is None:
        # A new project has hundreds of idle ones, which must not delay what happens meanwhile.
        return _WHEN_FREE if timezone.now() - listed.updated_at > _IDLE_AFTER else _AT_ONCE
    if (seen.head, seen.labels) != (listed.head.sha, [label.name for label in listed.labels]):
        return _AT_ONCE
    if seen.updated_at == listed.updated_at:
        return None
    # Most likely it was the bot's own comment, as anything else would have sent a webhook.
    return _pause_with_webhooks(link) if link.gets_webhooks else _AT_ONCE


def _pause_with_webhooks(link: RepositoryLink) -> timedelta:
    return timedelta(seconds=link.project.config.poll_seconds * _POLLS_WITH_WEBHOOKS)


def _follow_merge_queue(project: Project, remote: Remote) -> list[str]:
    """Store merge-queue heads from GitHub's queue branches. Returns the keys that changed."""
    groups = defaultdict(list)
    for ref, head in remote.branches_under(_QUEUE_BRANCHES).items():
        if found := re.search(r"/pr-(\d+)-[0-9a-f]+$", ref):
            groups[found[1]].append(head)
    sync = PullRequestSync.objects.filter(pull_request__project=project, pull_request__state="open")
    changed = []
    for number, key, heads in sync.values_list("pk", "pull_request__key", "queue_heads"):
        if heads != groups[key]:
            PullRequestSync.objects.filter(pk=number).update(queue_heads=groups[key])
            changed.append(key)
    return changed
