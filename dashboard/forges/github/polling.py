"""Marks the pull requests that have changed, whether or not an event said so."""

import re
from collections import defaultdict
from datetime import timedelta

from django.utils import timezone

from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.services.git.remote import Remote
from dashboard.services.queue.builds import awaited_commits, note_built
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.github.models import PullRequestSync, RepositoryLink
from dashboard.storage.projects.models import Project, PullRequest, Refresh

_IDLE_AFTER = timedelta(hours=1)
_POLLS_WITH_WEBHOOKS = 10
_QUEUE_BRANCHES = "refs/heads/gh-readonly-queue/"


def mark_changed_pulls(repo: Repo, project: Project, remote: Remote) -> None:
    listed = repo.open_pulls()
    stored = project.pull_requests.filter(state=PullRequest.State.OPEN)
    for branch in stored.exclude(ref__startswith="refs/pull/"):  # from its days on plain git
        branch.close(PullRequest.State.CLOSED)
        align_runs(branch)
    seen = {key: rest for key, *rest in stored.values_list("key", "head", "sync__updated_at")}
    unknown = [each for each in listed if str(each.number) not in seen]
    changed = [
        str(p.number) for p in listed if seen.pop(str(p.number), None) != [p.head.sha, p.updated_at]
    ]
    # A new project has hundreds of these, which must not delay what happens meanwhile.
    idle = {str(p.number) for p in unknown if timezone.now() - p.updated_at > _IDLE_AFTER}
    # One that keeps failing has its own, slower pace.
    failing = project.refreshes.filter(failures__gt=0).exclude(due_at=None, routine_at=None)
    skipped = set(failing.values_list("key", flat=True))
    for key in [*changed, *seen, *_follow_merge_queue(project, remote)]:
        if key not in skipped:
            (Refresh.mark_routine if key in idle else Refresh.mark)(project.pk, key)


def look_for_build_checks(repo: Repo, link: RepositoryLink) -> None:
    """Ask whether `builds.check` has passed on each awaited commit, should no webhook say so."""
    project, now = link.project, timezone.now()
    if not (name := project.config.builds and project.config.builds.check):
        return
    pause = timedelta(seconds=project.config.poll_seconds * _POLLS_WITH_WEBHOOKS)
    commits = awaited_commits(project)
    if link.gets_webhooks and link.builds_checked_at and now - link.builds_checked_at < pause:
        # A base was mostly built before it was awaited, and so perhaps before there was a webhook.
        new = project.runs.filter(created_at__gte=project.polled_at or now)
        commits &= set(new.values_list("base", flat=True))
    else:
        RepositoryLink.objects.filter(pk=link.pk).update(builds_checked_at=now)
    for commit in sorted(commits):
        with missing_is_fine():
            if any(run.conclusion == "success" for run in repo.check_runs(commit, check_name=name)):
                note_built(project, commit)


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
