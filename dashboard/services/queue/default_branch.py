"""Keeps the default branch's first-parent history and the tags, and queues new commits."""

import itertools
from dataclasses import asdict

from django.db import transaction
from django.db.models import Q

from dashboard.services.git.remote import BranchCommit, Remote
from dashboard.services.git.suites import follow_tip_suites
from dashboard.services.queue import scheduling
from dashboard.services.results.history import repack
from dashboard.storage.projects.models import Commit, Project, PullRequest, Refresh, Tag
from dashboard.storage.results.models import Point
from dashboard.storage.runs.models import UNFINISHED, Run

_USUALLY_ENOUGH = 200
_BATCH = 500


def follow_default_branch(project: Project, remote: Remote, tip: str) -> None:
    is_whole = project.commits.filter(position=1).exists()
    if tip == project.tip and is_whole:
        return
    history = remote.first_parents(tip, _USUALLY_ENOUGH)
    joins = project.commits.filter(sha=history[-1].sha, position=history[-1].position).exists()
    _place(project, history if is_whole and joins else remote.first_parents(tip))


@transaction.atomic
def _place(project: Project, history: list[BranchCommit]) -> None:
    project = Project.locked(project.pk)
    placed = project.commits.filter(position__gte=history[-1].position)
    still_placed = dict(placed.values_list("sha", "position"))
    fresh = [each for each in history if still_placed.get(each.sha) != each.position]
    now_placed = {each.sha: each.position for each in history}
    gone = {sha: at or 0 for sha, at in still_placed.items() if now_placed.get(sha) != at}
    if gone:
        placed.filter(position__gte=min(gone.values())).update(position=None)
    commits = [Commit(project=project, **asdict(each)) for each in reversed(fresh)]
    Commit.objects.bulk_create(
        commits,
        batch_size=_BATCH,
        update_conflicts=True,
        update_fields=["position", "parent", "merged_head", "subject", "committed_at"],
        unique_fields=["project", "sha"],
    )
    unfinished = project.runs.filter(kind=Run.Kind.BRANCH, branch="", state__in=UNFINISHED)
    rewritten = [run for run in unfinished if run.head in gone]
    scheduling.cancel(rewritten, "the commit left the default branch")
    on_top = itertools.takewhile(lambda each: each.sha not in still_placed, history)
    new = commits[len(commits) - len(list(on_top)) :]
    was_read, project.tip = bool(project.tip), history[0].sha
    project.save(update_fields=["tip"])
    follow_tip_suites(project, project.tip)
    forget_pull_builds(project, new[-_BATCH:])
    scheduling.queue_commits(project, new if was_read else new[-1:])
    opened = project.pull_requests.filter(state=PullRequest.State.OPEN)
    for pull in opened.only("project", "key", "base") if gone else []:
        if pull.base in gone:
            Refresh.mark_on_commit(pull)
    _move_points(
        project, min([*gone.values(), *(each.position for each in fresh)], default=0), gone
    )


def forget_pull_builds(project: Project, commits: list[Commit]) -> None:
    """Commits that have reached a branch need the builds that CI makes of them there."""
    builds = project.builds.filter(commit__in=[each.sha for each in commits])
    builds.filter(Q(from_fork=True) | ~Q(merged_into="")).delete()


def _move_points(project: Project, start: int, gone: dict[str, int]) -> None:
    """Repack the series whose commits have joined or left the branch from position `start` on."""
    arrived = Point.objects.filter(commit__project=project, commit__position__gte=start)
    if gone:
        repack(list(project.series.values_list("pk", flat=True)), start)
    elif series := set(arrived.values_list("series", flat=True).distinct()):
        repack(series, start)


@transaction.atomic
def follow_tags(project: Project, remote: Remote) -> None:
    tags = remote.tags()
    for stored in project.tags.all():
        if tags.get(stored.name) == (stored.sha, stored.dated):
            del tags[stored.name]
        else:
            stored.delete()
    new = [Tag(project=project, name=name, sha=sha, dated=at) for name, (sha, at) in tags.items()]
    Tag.objects.bulk_create(new, batch_size=_BATCH)
