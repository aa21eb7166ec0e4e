"""Keeps the first-parent history of each release branch, and queues its new commits."""

import itertools
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboard.services.git.remote import BranchCommit, Remote
from dashboard.services.queue import scheduling
from dashboard.services.queue.default_branch import forget_pull_builds
from dashboard.services.results.history import repack
from dashboard.storage.projects.models import Commit, Project, PullRequest, Refresh
from dashboard.storage.runs.models import UNFINISHED, Run

_LEAD = 50  # commits before the fork, which tell the level and the noise that it starts from
_MOST_COMMITS = 5000
_BATCH = 500


def follow_release_branches(project: Project, remote: Remote) -> None:
    """A branch that is deleted or no longer configured keeps its history."""
    known = dict(project.release_branches.values_list("name", "tip"))
    for name, tip in remote.release_branches().items():
        if known.get(name) != tip:
            _place(project, name, remote.first_parents(tip, _MOST_COMMITS))


@transaction.atomic
def _place(project: Project, name: str, history: list[BranchCommit]) -> None:
    project = Project.locked(project.pk)
    branch, is_new = project.release_branches.get_or_create(name=name)
    span = history[-1].position, history[0].position
    shared = set(project.commits.filter(position__range=span).values_list("sha", flat=True))
    own = list(itertools.takewhile(lambda each: each.sha not in shared, history))
    commits = _store(project, history[: len(own) + 1 + _LEAD])
    before = set(branch.commits.values_list("sha", flat=True))
    branch.commits.set(commits)
    branch.tip, branch.fork_position = history[0].sha, history[0].position - len(own)
    branch.save()
    gone = before - {each.sha for each in history}
    runs = project.runs.filter(kind=Run.Kind.BRANCH, branch=name, state__in=UNFINISHED)
    scheduling.cancel([run for run in runs if run.head in gone], f"the commit left {name}")
    for pull in project.pull_requests.filter(state=PullRequest.State.OPEN, base__in=gone):
        Refresh.mark_on_commit(pull)
    new = [each for each in reversed(commits[: len(own)]) if each.sha not in before]
    recently = timezone.now() - timedelta(days=project.config.recent_days)
    if not is_new or history[0].committed_at > recently:
        forget_pull_builds(project, new[-_BATCH:])
        scheduling.queue_commits(project, new, name)
    repack(list(project.series.filter(branch=name).values_list("pk", flat=True)))


def _store(project: Project, history: list[BranchCommit]) -> list[Commit]:
    """The rows of these commits, in the same order."""
    rows = [
        Commit(project=project, **asdict(each) | {"position": None, "depth": each.position})
        for each in history
    ]
    Commit.objects.bulk_create(
        rows,
        batch_size=_BATCH,
        update_conflicts=True,
        update_fields=["depth", "parent", "merged_head", "subject", "committed_at"],
        unique_fields=["project", "sha"],
    )
    return rows
