"""Queues the runs that a pull request still needs, and cancels those that it does not."""

from typing import Any

from django.db import transaction

from benchmarks.config.bot import has_label
from dashboard.services.queue import scheduling
from dashboard.services.queue.verdicts import present_runs
from dashboard.services.results.standing import evidence_of
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import UNFINISHED, Run, State


def docs_run(pull: PullRequest) -> Run | None:
    return pull.runs.filter(kind=Run.Kind.DOCS, head=pull.head).order_by("pk").last()


@transaction.atomic
def align_runs(pull: PullRequest, *, strict: bool = False) -> None:
    """Cancel what is outdated, and queue what is missing.

    With `strict`, a verdict from before a change of the configuration counts as missing.
    """
    project = pull.project = Project.locked(pull.project_id)
    unfinished = pull.runs.filter(state__in=UNFINISHED)
    if pull.state != PullRequest.State.OPEN:
        scheduling.cancel(unfinished, f"the pull request is {pull.state}")
        return
    scheduling.cancel(unfinished.exclude(head=pull.head), f"superseded by {pull.head[:10]}")
    measuring = unfinished.filter(kind=Run.Kind.PULL_REQUEST)
    scheduling.cancel(measuring.exclude(base=pull.base), "the merge base moved")
    if pull.hold:
        scheduling.cancel(measuring, "the pull request is no longer to be measured")
    target: dict[str, Any] = {
        "pull_request": pull,
        "head": pull.head,
        "base": pull.base,
        "trusted": pull.trusted,
    }
    docs, pools = project.config.docs, project.config.pools
    may_run = pull.may_run and pull.hold not in (
        PullRequest.Hold.DORMANT,
        PullRequest.Hold.UNRELATED,
    )
    usual, urgent = Run.Priority.PULL_REQUEST, Run.Priority.AUTOMERGE
    priority = urgent if has_label(pull.labels, project.config.automerge.label) else usual
    if docs.command and may_run and _lacks(docs_run(pull)):
        pool, first = docs.pool or next(iter(pools)), min(priority, Run.Priority.DOCS)
        scheduling.queue_run(project, pool, kind=Run.Kind.DOCS, priority=first, **target)
    present = {run.pool: run for run in present_runs(pull)}
    for outdated in measuring.filter(priority__in=[usual, urgent]).exclude(priority=priority):
        scheduling.set_priority(outdated.pk, priority)
    for pool in [] if pull.hold else project.config.measuring_pools:
        run = present.get(pool)
        if _lacks(run) or (strict and run and not run.unfinished and is_outdated(run, project)):
            scheduling.queue_run(
                project,
                pool,
                kind=Run.Kind.PULL_REQUEST,
                priority=priority,
                **target,
            )


def is_outdated(run: Run, project: Project) -> bool:
    same = run.configuration_id == project.configuration_id
    return not same and not run.configuration.measures_like(project.configuration)


def _lacks(run: Run | None) -> bool:
    """Whether there is no run, or one that Paceline itself cancelled before it was enough."""
    if run is None:
        return True
    was_cut_short = run.state == State.CANCELLED and not run.cancelled_by_hand
    return was_cut_short and not evidence_of(run).is_whole
