"""Creates and cancels runs."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from benchmarks.config.plans import count_cases
from dashboard.services.broker import wake
from dashboard.services.errors import Declined
from dashboard.services.queue.builds import hold_until_built
from dashboard.services.queue.verdicts import restate
from dashboard.services.results.standing import evidence_of
from dashboard.storage.projects.models import Commit, Project, PullRequest
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State

BRANCH_BACKLOG = 5  # default-branch runs that may wait, in each pool
_SAME_WORK = ("kind", "pull_request", "head", "base")
_KEPT = ("priority", "is_rerun", "requested_by", "only_testbed", "note", "for_segment")


class Rerun(NamedTuple):
    run: Run
    adds_work: bool  # False if all that was asked for was under way already


def refuse_inactive(project: Project) -> None:
    if why := project.why_inactive:
        raise Declined(why)


@transaction.atomic
def queue_run(project: Project, pool: str, suites: Collection[str] = (), **fields: Any) -> Run:
    """Queue a run of all suites, or else of `suites` and those that are not yet measured."""
    run = Run.objects.create(
        project=project, configuration=project.configuration, pool=pool, **fields
    )
    if run.kind == Run.Kind.DOCS:
        _add_jobs(run, {"docs": 0})
    elif run.only_case:
        _add_jobs(run, {run.only_case.partition("/")[0]: 1})
    else:
        wanted = {*suites, *evidence_of(run).unmeasured} if suites else project.config.suites
        _add_suites(run, wanted)
    restate(run)
    return run


def _add_suites(run: Run, wanted: Collection[str]) -> None:
    config = run.config
    _add_jobs(run, {each: count_cases(config, each) for each in config.suites if each in wanted})


def _add_jobs(run: Run, cases_by_suite: Mapping[str, int]) -> None:
    Job.objects.bulk_create(
        Job(run=run, suite=suite, open_cases=cases, turn_at=run.turn_at)
        for suite, cases in cases_by_suite.items()
    )
    hold_until_built(run)
    wake(run.pool)


def queue_commits(project: Project, commits: list[Commit]) -> None:
    """Queue runs of new commits, oldest first. Past the backlog, the oldest merge into one run."""
    for pool in project.config.measuring_pools:
        branch: dict[str, Any] = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.BRANCH}
        for commit in commits[-BRANCH_BACKLOG:]:
            first = commit is commits[-BRANCH_BACKLOG:][0]
            base = commits[0].parent if first else commit.parent
            note = _span_note(base) if base != commit.parent else ""
            queue_run(project, pool, head=commit.sha, base=base, note=note, **branch)
        waiting = project.runs.select_for_update(no_key=True)
        waiting = waiting.filter(pool=pool, state=State.QUEUED, for_segment="", **branch)
        # A run that has begun must keep its base.
        waiting = waiting.exclude(jobs__results__isnull=False).exclude(jobs__state=State.RUNNING)
        if len(oldest := list(waiting.order_by("pk"))[: 1 - BRANCH_BACKLOG]) > 1:
            survivor = oldest.pop()
            cancel(oldest, f"coalesced into run {survivor.pk}")
            survivor.base, survivor.note = oldest[0].base, _span_note(oldest[0].base)
            survivor.save(update_fields=["base", "note"])
            hold_until_built(survivor)


@transaction.atomic
def queue_past_commits(project: Project, count: int, every: int) -> int:
    """Queue runs of past commits without one, each against the next older. Returns how many."""
    project = Project.locked(project.pk)
    placed = project.commits.exclude(position=None).order_by("-position")
    shas = list(placed.values_list("sha", flat=True)[: count * every + 1])[::every]
    branch: dict[str, Any] = {"kind": Run.Kind.BRANCH, "priority": Run.Priority.IDLE}
    queued = 0
    for pool in project.config.measuring_pools:
        runs = project.runs.filter(kind=Run.Kind.BRANCH, pool=pool).exclude(state=State.CANCELLED)
        for head, base in zip(shas[:count], [*shas[1:], ""], strict=False):
            if not runs.filter(head=head).exists():
                queue_run(project, pool, head=head, base=base, **branch)
                queued += 1
    return queued


def _span_note(base: str) -> str:
    return f"Under a backlog, this run covers every commit since {base[:10] or 'the first'}."


def why_no_rerun(run: Run) -> str:
    """Why a rerun of this run would be declined, or empty if it would not."""
    config, pull, is_docs = run.project.config, run.pull_request, run.kind == Run.Kind.DOCS
    if why := run.project.why_inactive:
        return why
    if run.kind == Run.Kind.BISECTION:
        return "A bisection repeats its own runs. Start a new one instead."
    if run.pool not in (config.pools if is_docs else config.measuring_pools):
        return f"The project no longer has the pool {run.pool}."
    if is_docs and not config.docs.command:
        return "The project no longer has a docs command."
    return _why_not_for(pull, run) if pull else ""


def _why_not_for(pull: PullRequest, run: Run) -> str:
    is_docs = run.kind == Run.Kind.DOCS
    if pull.state != PullRequest.State.OPEN:
        return f"The pull request is {pull.state}, so it is no longer measured."
    if pull.head != run.head:
        return "A newer commit was pushed. Rerun that one."
    if pull.base != run.base and not is_docs:
        return "The merge base has moved. Rerun the pull request's latest run."
    if not pull.may_run or (pull.hold and not is_docs):
        return "This pull request is not being measured; its page says why."
    return ""


@transaction.atomic
def rerun(run: Run, user_id: int | None, suite: str | None = None) -> Rerun:
    """Queue a rerun under the present configuration, or add to the one that is under way."""
    project = Project.locked(run.project_id)
    run = Run.objects.get(pk=run.pk)
    if why := why_no_rerun(run):
        raise Declined(why)
    if suite and suite not in project.config.suites:
        suites = ", ".join(project.config.suites)
        raise Declined(f"There is no suite {suite[:60]!r}; choose from {suites}.")
    pending = project.runs.filter(
        state__in=UNFINISHED, pool=run.pool, **{name: getattr(run, name) for name in _SAME_WORK}
    ).first()
    if pending and (pending := Run.locked(pending.pk)).unfinished:
        return Rerun(pending, run.kind != Run.Kind.DOCS and _join(pending, suite))
    asked = {"priority": Run.Priority.RERUN, "is_rerun": True, "requested_by_id": user_id}
    again = queue_run(project, run.pool, [suite] if suite else [], **asked, **_target(run))
    return Rerun(again, True)


def _join(pending: Run, suite: str | None) -> bool:
    """Add what a rerun asks for to a run that is under way. Returns whether it lacked any."""
    if suite and suite not in pending.config.suites:
        raise Declined(f"Run {pending.pk} began before {suite} was added. Cancel it first.")
    covering = UNFINISHED if suite else [*UNFINISHED, State.DONE]
    covered = pending.jobs.filter(state__in=covering, carried_over=False)
    lacking = {*([suite] if suite else pending.config.suites)} - {job.suite for job in covered}
    if lacking:
        _add_suites(pending, lacking)
    return bool(lacking)


def _target(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in (*_SAME_WORK, "trusted")}


def follow_configuration(project: Project) -> None:
    """Move to the present configuration the runs that wait, and those whose pool is gone."""
    pools = project.config.measuring_pools
    unfinished = project.runs.select_for_update(no_key=True).filter(state__in=UNFINISHED)
    waiting = [
        run
        for run in unfinished.order_by("pk")
        if run.state == State.QUEUED
        or run.pool not in (project.config.pools if run.kind == Run.Kind.DOCS else pools)
    ]
    for run in waiting:
        suites = [job.suite for job in run.jobs.filter(state__in=UNFINISHED)]
        suites = suites if run.configuration.measures_like(project.configuration) else []
        cancel([run], "the configuration changed")
        if run.kind in (Run.Kind.DOCS, Run.Kind.BISECTION):
            continue  # the next refresh, or the bisection, queues it if it is still wanted
        target, kept = _target(run), {name: getattr(run, name) for name in _KEPT}
        kept |= {} if run.pool in pools else {"only_testbed": None}
        for pool in [run.pool] if run.pool in pools else pools:
            if not project.runs.filter(pool=pool, state__in=UNFINISHED, **target).exists():
                queue_run(project, pool, suites, **target, **kept)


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
    """Cancel the unfinished runs, whose evidence still counts.

    A worker learns of it from the answer to its next heartbeat.
    """
    for number in [run.pk for run in runs if run.unfinished]:
        if (run := Run.locked(number)).unfinished:
            run.jobs.filter(state__in=UNFINISHED).update(state=State.CANCELLED, activity="")
            run.state, run.note, run.awaited_builds = State.CANCELLED, f"Cancelled: {why}.", []
            run.finished_at, run.cancelled_by_hand = timezone.now(), by_hand
            restate(run)
