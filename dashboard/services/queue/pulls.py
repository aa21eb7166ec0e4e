"""Finds a pull request's current runs, and queues those that it still needs."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from benchmarks.config.bot import has_label
from benchmarks.records.verdict import rank_of
from dashboard.services.queue import scheduling
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import NOT_MEASURED, UNFINISHED, Run, State


def present_runs(pull: PullRequest, runs: Iterable[Run] | None = None) -> list[Run]:
    """Each pool's latest run on this head and base, preferring one that was not cancelled."""
    alike = [
        run
        for run in (pull.runs.all() if runs is None else runs)
        if (run.kind, run.head, run.base) == (Run.Kind.PULL_REQUEST, pull.head, pull.base)
    ]
    alike.sort(key=lambda run: (run.state != State.CANCELLED, run.pk))
    by_pool = {run.pool: run for run in alike}
    return [by_pool[pool] for pool in pull.project.config.pools if pool in by_pool]


def copy_verdict(pull: PullRequest) -> None:
    """Copy the worst current verdict onto the pull request, where lists can filter by it."""
    runs = [] if pull.hold else present_runs(pull)
    uploaded = pull.project.upload_verdicts.filter(pull_key=pull.key, head=pull.head)
    ranked = [(run.rank, run.standing_verdict or run.status) for run in runs]
    ranked += [(rank_of(each), each) for each in uploaded.values_list("verdict", flat=True)]
    pull.verdict = min(ranked)[1] if ranked else NOT_MEASURED
    PullRequest.objects.filter(pk=pull.pk).update(verdict=pull.verdict)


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
    return run is None or (run.state == State.CANCELLED and not run.cancelled_by_hand)
