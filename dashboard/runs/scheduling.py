"""Creates and cancels runs."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.utils import timezone

from benchmarks.config.plans import count_cases
from dashboard.broker import wake
from dashboard.projects.models import Commit, Project, Refresh
from dashboard.results.models import Result
from dashboard.runs.models import UNFINISHED, Job, Run, State

BRANCH_BACKLOG = 5  # default-branch runs that may wait, in each pool
_TARGET = ("kind", "pull_request", "head", "base", "trusted")


class CannotRerun(Exception):
    pass


@transaction.atomic
def queue_run(project: Project, pool: str, **fields: Any) -> Run:
    run = Run.objects.create(
        project=project, configuration=project.configuration, pool=pool, **fields
    )
    config = project.config
    sizes = {suite: count_cases(config, suite) for suite in config.suites}
    if run.kind == Run.Kind.DOCS:
        sizes = {"docs": 0}
    Job.objects.bulk_create(Job(run=run, suite=name, open_cases=n) for name, n in sizes.items())
    wake(pool)
    Refresh.mark_on_commit(run.pull_request)
    return run


def queue_commits(project: Project, commits: list[Commit]) -> None:
    """Oldest first. Past the backlog, the oldest waiting runs become one that spans them all."""
    for pool in project.config.pools:
        branch = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.BRANCH}
        for commit in commits[-BRANCH_BACKLOG:]:
            first = commit is commits[-BRANCH_BACKLOG:][0]
            base = commits[0].parent if first else commit.parent
            note = _span_note(base) if base != commit.parent else ""
            queue_run(project, pool, head=commit.sha, base=base, note=note, **branch)
        waiting = project.runs.select_for_update().filter(pool=pool, state=State.QUEUED, **branch)
        if len(oldest := list(waiting.order_by("pk"))[: 1 - BRANCH_BACKLOG]) > 1:
            survivor = oldest.pop()
            cancel(oldest, f"coalesced into run {survivor.pk}")
            survivor.base, survivor.note = oldest[0].base, _span_note(oldest[0].base)
            survivor.save(update_fields=["base", "note"])


def _span_note(base: str) -> str:
    return f"Under a backlog, this run covers every commit since {base[:10] or 'the first'}."


@transaction.atomic
def rerun(run: Run, user_id: int | None, suite: str | None = None) -> Run:
    """Under the present configuration. Asking twice gives the same run.

    With a `suite`, the other suites' results are carried over.
    """
    project = Project.objects.select_for_update().get(pk=run.project_id)
    if run.pool not in project.config.pools:
        raise CannotRerun(f"The project no longer has the pool {run.pool}.")
    if run.pull_request and run.pull_request.head != run.head:
        raise CannotRerun("A newer commit was pushed. Rerun that one.")
    pull = run.pull_request
    if pull and (not pull.may_run or (pull.hold and run.kind != Run.Kind.DOCS)):
        raise CannotRerun("This pull request is not being measured; its page says why.")
    target = {name: getattr(run, name) for name in _TARGET}
    alike = project.runs.filter(pool=run.pool, **target).order_by("pk")
    if pending := alike.filter(state__in=UNFINISHED).first():
        return pending
    again = queue_run(
        project,
        run.pool,
        priority=Run.Priority.RERUN,
        is_rerun=True,
        earlier_verdict=(alike.filter(state=State.DONE).last() or run).verdict,
        requested_by_id=user_id,
        **target,
    )
    if suite and run.configuration.measures_like(project.configuration):
        for job in run.jobs.filter(state=State.DONE).exclude(suite=suite):
            _carry_over(job, again)
    return again


def _carry_over(job: Job, run: Run) -> None:
    results = list(job.results.all())
    job.pk, job.run = run.jobs.get(suite=job.suite).pk, run
    job.lease, job.extended, job.activity = "", True, "carried over from the earlier run"
    job.earlier_seconds = job.attempt_seconds = 0
    job.save()
    for result in results:
        result.pk, result.job = None, job
    Result.objects.bulk_create(results)


def requeue_unstarted(project: Project) -> None:
    """Move waiting runs to the present configuration. Those of a pool that is gone move too."""
    waiting = list(project.runs.select_for_update().filter(state=State.QUEUED).order_by("pk"))
    cancel(waiting, "the configuration changed")
    pools = project.config.pools
    for run in waiting:
        target = {name: getattr(run, name) for name in _TARGET}
        kept = ("priority", "is_rerun", "earlier_verdict", "requested_by", "only_testbed", "note")
        if run.kind == Run.Kind.DOCS:
            continue  # the next refresh queues it, if there is still a command
        for pool in [run.pool] if run.pool in pools else pools:
            if not project.runs.filter(pool=pool, state__in=UNFINISHED, **target).exists():
                queue_run(project, pool, **target, **{name: getattr(run, name) for name in kept})


@transaction.atomic
def cancel(runs: Iterable[Run], why: str, *, by_hand: bool = False) -> None:
    """A worker learns of it from the answer to its next heartbeat."""
    for number in [run.pk for run in runs if run.unfinished]:
        if (run := Run.locked(number)).unfinished:
            run.jobs.filter(state__in=UNFINISHED).update(state=State.CANCELLED, activity="")
            run.state, run.verdict, run.note = State.CANCELLED, "", f"Cancelled: {why}."
            run.finished_at, run.cancelled_by_hand = timezone.now(), by_hand
            run.save()
            Refresh.mark_on_commit(run.pull_request)
