"""Creates and cancels runs."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min, QuerySet
from django.utils import timezone

from benchmarks.config.plans import count_cases
from dashboard.services.broker import wake
from dashboard.services.errors import Declined
from dashboard.storage.projects.models import Commit, Project, Refresh
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import BAD_VERDICTS, UNFINISHED, Job, Run, State

BRANCH_BACKLOG = 5  # default-branch runs that may wait, in each pool
_TARGET = ("kind", "pull_request", "head", "base", "trusted")
_KEPT = (
    "priority", "is_rerun", "earlier_verdict", "requested_by", "only_testbed", "note", "for_segment"
)  # fmt: skip


class Rerun(NamedTuple):
    run: Run
    adds_work: bool  # False if all that was asked for was under way already


def refuse_synthetic(project: Project) -> None:
    if project.synthetic:
        raise Declined("This project is synthetic: it has no code to measure.")


@transaction.atomic
def queue_run(project: Project, pool: str, **fields: Any) -> Run:
    run = Run.objects.create(
        project=project, configuration=project.configuration, pool=pool, **fields
    )
    config = project.config
    if run.kind == Run.Kind.DOCS:
        sizes = {"docs": 0}
    elif run.only_case:
        sizes = {run.only_case.partition("/")[0]: 1}
    else:
        sizes = {suite: count_cases(config, suite) for suite in config.suites}
    Job.objects.bulk_create(
        Job(run=run, suite=name, open_cases=n, turn_at=run.turn_at) for name, n in sizes.items()
    )
    wake(pool)
    Refresh.mark_on_commit(run.pull_request)
    return run


def queue_commits(project: Project, commits: list[Commit]) -> None:
    """Queue runs of new commits, oldest first. Past the backlog, the oldest merge into one run."""
    for pool in project.config.measuring_pools:
        branch = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.BRANCH}
        for commit in commits[-BRANCH_BACKLOG:]:
            first = commit is commits[-BRANCH_BACKLOG:][0]
            base = commits[0].parent if first else commit.parent
            note = _span_note(base) if base != commit.parent else ""
            queue_run(project, pool, head=commit.sha, base=base, note=note, **branch)
        waiting = project.runs.select_for_update(no_key=True)
        waiting = waiting.filter(pool=pool, state=State.QUEUED, for_segment="", **branch)
        if len(oldest := list(waiting.order_by("pk"))[: 1 - BRANCH_BACKLOG]) > 1:
            survivor = oldest.pop()
            cancel(oldest, f"coalesced into run {survivor.pk}")
            survivor.base, survivor.note = oldest[0].base, _span_note(oldest[0].base)
            survivor.save(update_fields=["base", "note"])


@transaction.atomic
def queue_past_commits(project: Project, count: int, every: int) -> int:
    """Queue runs of past commits without one, each against the next older. Returns how many."""
    project = Project.locked(project.pk)
    placed = project.commits.exclude(position=None).order_by("-position")
    shas = list(placed.values_list("sha", flat=True)[: count * every + 1])[::every]
    branch, queued = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.IDLE}, 0
    for pool in project.config.measuring_pools:
        runs = project.runs.filter(kind=Run.Kind.BRANCH, pool=pool).exclude(state=State.CANCELLED)
        for head, base in zip(shas[:count], [*shas[1:], ""], strict=False):
            if not runs.filter(head=head).exists():
                queue_run(project, pool, head=head, base=base, **branch)
                queued += 1
    return queued


def _span_note(base: str) -> str:
    return f"Under a backlog, this run covers every commit since {base[:10] or 'the first'}."


@transaction.atomic
def rerun(run: Run, user_id: int | None, suite: str | None = None) -> Rerun:
    """Queue a rerun under the present configuration, or return the one that is under way.

    Every rerun goes through here. With a `suite`, the other suites' results are carried over.
    """
    project = Project.locked(run.project_id)
    refuse_synthetic(project)
    if run.kind == Run.Kind.BISECTION:
        raise Declined("A bisection repeats its own runs. Start a new one instead.")
    if run.pool not in project.config.measuring_pools:
        raise Declined(f"The project no longer has the pool {run.pool}.")
    if suite and suite not in project.config.suites:
        suites = ", ".join(project.config.suites)
        raise Declined(f"There is no suite {suite[:60]!r}; choose from {suites}.")
    if run.pull_request and run.pull_request.head != run.head:
        raise Declined("A newer commit was pushed. Rerun that one.")
    pull = run.pull_request
    if pull and (not pull.may_run or (pull.hold and run.kind != Run.Kind.DOCS)):
        raise Declined("This pull request is not being measured; its page says why.")
    pending = _alike(run).filter(state__in=UNFINISHED).first()
    if pending and (pending := Run.locked(pending.pk)).unfinished:
        return Rerun(pending, _reopen_carried_over(pending, suite))
    earlier = _alike(run).filter(state=State.DONE).last() or run
    again = queue_run(
        project,
        run.pool,
        priority=Run.Priority.RERUN,
        is_rerun=True,
        earlier_verdict=earlier.verdict,
        worst=earlier.worst if earlier.verdict in BAD_VERDICTS else {},
        requested_by_id=user_id,
        **_target(run),
    )
    if suite and run.configuration.measures_like(project.configuration):
        for job in run.jobs.filter(state=State.DONE, void=None).exclude(suite=suite):
            _carry_over(job, again)
    return Rerun(again, True)


def follow_earlier_verdict(run: Run) -> None:
    """Update a waiting rerun's `earlier_verdict` after the run before it was judged again."""
    if run.is_rerun and run.unfinished and (earlier := _alike(run).filter(state=State.DONE).last()):
        run.earlier_verdict = earlier.verdict
        if run.state == State.QUEUED:
            run.worst = earlier.worst if earlier.verdict in BAD_VERDICTS else {}
        run.save(update_fields=["earlier_verdict", "worst"])
        Refresh.mark_on_commit(run.pull_request)


def _target(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _TARGET}


def _alike(run: Run) -> QuerySet[Run]:
    return Run.objects.filter(project=run.project_id, pool=run.pool, **_target(run)).order_by("pk")


def _reopen_carried_over(run: Run, suite: str | None) -> bool:
    reopened = [job for job in run.jobs.filter(carried_over=True) if suite in (None, "", job.suite)]
    for job in reopened:
        job.delete()
        cases = count_cases(run.config, job.suite)
        run.jobs.create(suite=job.suite, open_cases=cases, turn_at=job.turn_at)
        wake(run.pool)
    return bool(reopened)


def _carry_over(job: Job, run: Run) -> None:
    results = list(job.results.all())
    job.pk, job.run = run.jobs.get(suite=job.suite).pk, run
    job.lease, job.extended, job.carried_over = "", True, True
    job.activity = "carried over from the earlier run"
    job.earlier_seconds = job.attempt_seconds = 0
    job.save()
    for result in results:
        result.pk, result.job, result.traces = None, job, []
    Result.objects.bulk_create(results)


def requeue_unstarted(project: Project) -> None:
    """Move waiting runs to the present configuration. Those of a pool that is gone move too."""
    queued = project.runs.select_for_update(no_key=True).filter(state=State.QUEUED)
    waiting = list(queued.order_by("pk"))
    cancel(waiting, "the configuration changed")
    pools = project.config.measuring_pools
    for run in waiting:
        target = _target(run)
        if run.kind in (Run.Kind.DOCS, Run.Kind.BISECTION):
            continue  # the next refresh, or the bisection, queues it if it is still wanted
        for pool in [run.pool] if run.pool in pools else pools:
            if not project.runs.filter(pool=pool, state__in=UNFINISHED, **target).exists():
                queue_run(project, pool, **target, **{name: getattr(run, name) for name in _KEPT})


@transaction.atomic
def set_priority(number: int, priority: int) -> None:
    run = Run.locked(number)
    run.priority = priority
    run.save(update_fields=["priority"])
    run.jobs.update(turn_at=run.turn_at)


def put_first(run: Run) -> None:
    """Move a run to the front of its pool's queue, whatever the others' priority or age."""
    waiting = Job.objects.filter(state=State.QUEUED, run__pool=run.pool)
    if first := waiting.aggregate(first=Min("turn_at"))["first"]:
        run.jobs.update(turn_at=first - timedelta(milliseconds=1))


@transaction.atomic
def cancel(runs: Iterable[Run], why: str, *, by_hand: bool = False) -> None:
    """Cancel the unfinished runs. A worker learns of it from the answer to its next heartbeat."""
    for number in [run.pk for run in runs if run.unfinished]:
        if (run := Run.locked(number)).unfinished:
            run.jobs.filter(state__in=UNFINISHED).update(state=State.CANCELLED, activity="")
            run.state, run.verdict, run.note = State.CANCELLED, "", f"Cancelled: {why}."
            run.finished_at, run.cancelled_by_hand = timezone.now(), by_hand
            run.save()
            Refresh.mark_on_commit(run.pull_request)
