"""Marks the pull requests that have changed, whether or not an event said so."""

import re
from collections import defaultdict

from dashboard.forges.github.client import Client
from dashboard.forges.github.connecting import connection_of, link_project
from dashboard.forges.github.repository import Repo
from dashboard.services.git.remote import Remote
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.github.models import PullRequestSync
from dashboard.storage.projects.models import Project, PullRequest, Refresh

_QUEUE_BRANCHES = "refs/heads/gh-readonly-queue/"


def mark_changed_pulls(project: Project, remote: Remote) -> None:
    with Client(connection_of(project)) as client:
        listed = Repo(client, link_project(project, client).full_name).open_pulls()
    stored = project.pull_requests.filter(state=PullRequest.State.OPEN)
    for branch in stored.exclude(ref__startswith="refs/pull/"):  # from its days on plain git
        branch.close(PullRequest.State.CLOSED)
        align_runs(branch)
    seen = {key: rest for key, *rest in stored.values_list("key", "head", "sync__updated_at")}
    changed = [
        str(p.number) for p in listed if seen.pop(str(p.number), None) != [p.head.sha, p.updated_at]
    ]
    # One that keeps failing has its own, slower pace.
    failing = set(
        project.refreshes.filter(failures__gt=0).exclude(due_at=None).values_list("key", flat=True)
    )
    for key in [*changed, *seen, *_follow_merge_queue(project, remote)]:
        if key not in failing:
            Refresh.mark(project.pk, key)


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
