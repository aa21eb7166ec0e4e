"""Keeps the default branch's first-parent history, and queues its new commits."""

from dataclasses import asdict

from django.db import transaction

from dashboard.forges.remote import BranchCommit
from dashboard.projects.models import Commit, Project
from dashboard.runs import scheduling
from dashboard.runs.models import UNFINISHED, Run


@transaction.atomic
def follow_default_branch(project: Project, history: list[BranchCommit]) -> None:
    project = Project.objects.select_for_update().get(pk=project.pk)
    placed = project.commits.filter(position__isnull=False)
    still_placed = set(
        placed.filter(position__gte=history[-1].position).values_list("sha", "position")
    )
    fresh = [each for each in history if (each.sha, each.position) not in still_placed]
    gone = [sha for sha, _ in still_placed - {(each.sha, each.position) for each in history}]
    placed.filter(sha__in=gone).update(position=None)
    rewritten = project.runs.filter(kind=Run.Kind.BRANCH, state__in=UNFINISHED, head__in=gone)
    scheduling.cancel(rewritten, "the commit left the default branch")
    commits = [Commit(project=project, **asdict(each)) for each in reversed(fresh)]
    Commit.objects.bulk_create(
        commits,
        batch_size=500,
        update_conflicts=True,
        update_fields=["position"],
        unique_fields=["project", "sha"],
    )
    scheduling.queue_commits(project, commits if project.tip else commits[-1:])
    project.tip = history[0].sha
    project.save(update_fields=["tip"])
