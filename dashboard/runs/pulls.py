"""Which runs speak for a pull request now, and which it still needs."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from dashboard.projects.models import Project, PullRequest
from dashboard.runs import scheduling
from dashboard.runs.models import UNFINISHED, Run, State


def present_runs(pull: PullRequest, runs: Iterable[Run] | None = None) -> list[Run]:
    """Each pool's latest on this head and base. A cancelled rerun leaves the run before it."""
    alike = [
        run
        for run in (pull.runs.all() if runs is None else runs)
        if (run.kind, run.head, run.base) == (Run.Kind.PULL_REQUEST, pull.head, pull.base)
    ]
    alike.sort(key=lambda run: (run.state != State.CANCELLED, run.pk))
    by_pool = {run.pool: run for run in alike}
    return [by_pool[pool] for pool in pull.project.config.pools if pool in by_pool]


def docs_run(pull: PullRequest) -> Run | None:
    return pull.runs.filter(kind=Run.Kind.DOCS, head=pull.head).order_by("pk").last()


@transaction.atomic
def align_runs(pull: PullRequest, *, strict: bool = False) -> None:
    """Cancel what is outdated, and queue what is missing.

    With `strict`, a verdict from before a change of the configuration counts as missing.
    """
    project = pull.project = Project.objects.select_for_update().get(pk=pull.project_id)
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
    if docs.command and may_run and _lacks(docs_run(pull)):
        pool = docs.pool or next(iter(pools))
        scheduling.queue_run(
            project, pool, kind=Run.Kind.DOCS, priority=Run.Priority.DOCS, **target
        )
    present = {run.pool: run for run in present_runs(pull)}
    for pool in [] if pull.hold else pools:
        run = present.get(pool)
        if _lacks(run) or (strict and run and not run.unfinished and is_outdated(run, project)):
            scheduling.queue_run(
                project,
                pool,
                kind=Run.Kind.PULL_REQUEST,
                priority=Run.Priority.PULL_REQUEST,
                **target,
            )


def is_outdated(run: Run, project: Project) -> bool:
    same = run.configuration_id == project.configuration_id
    return not same and not run.configuration.measures_like(project.configuration)


def _lacks(run: Run | None) -> bool:
    return run is None or (run.state == State.CANCELLED and not run.cancelled_by_hand)
