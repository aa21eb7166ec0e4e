"""Queues the runs that a pull request still needs, and cancels those that it does not."""

from typing import Any

from django.db import transaction

from benchmarks.config.bot import has_label
from benchmarks.config.triggers import suites_in
from dashboard.services.errors import Declined
from dashboard.services.git.suites import follow_pull_suites
from dashboard.services.queue import scheduling
from dashboard.services.queue.pairing import forget_stale_build, pair_pull
from dashboard.services.queue.verdicts import present_runs, restate
from dashboard.services.results.standing import evidence_of
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import UNFINISHED, JobTrigger, Run, State

_USUAL, _URGENT = Run.Priority.PULL_REQUEST, Run.Priority.AUTOMERGE
_ASLEEP = (PullRequest.Hold.DORMANT, PullRequest.Hold.UNRELATED)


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
    if pull.hold:
        scheduling.cancel(measuring, "the pull request is no longer to be measured")
    else:
        _follow_pairing(pull)
    priority = _URGENT if has_label(pull.labels, project.config.automerge.label) else _USUAL
    docs = project.config.docs
    if docs.command and pull.may_run and pull.hold not in _ASLEEP and _lacks(docs_run(pull)):
        pool, first = (
            docs.pool or next(iter(project.config.pools)),
            min(priority, Run.Priority.DOCS),
        )
        target = _target(pull) | {"kind": Run.Kind.DOCS, "base": pull.base}
        scheduling.queue_run(project, pool, priority=first, **target)
    for outdated in measuring.filter(priority__in=[_USUAL, _URGENT]).exclude(priority=priority):
        scheduling.set_priority(outdated.pk, priority)
    present = {run.pool: run for run in present_runs(pull)}
    for pool in [] if pull.hold or pull.pairing.problem else project.config.measuring_pools:
        run, required = present.get(pool), scheduling.required_suites(pull, pool)
        is_stale = run and not run.unfinished and is_outdated(run, project)
        if run and not is_outdated(run, project) and {*required} != {*run.suites}:
            _require(Run.locked(run.pk), required, priority)
        elif required and (_lacks(run) or (strict and is_stale)):
            scheduling.queue_run(project, pool, priority=priority, **_target(pull))


@transaction.atomic
def ask_for(pull: PullRequest, suite: str | None) -> bool:
    """Measure one suite, or the required ones again. Returns whether that adds any work."""
    project = pull.project = Project.locked(pull.project_id)
    if forget_stale_build(pull):
        align_runs(pull)
        return True
    if pull.pairing.problem:
        raise Declined(f"It cannot be measured, as {pull.pairing.problem}.")
    config, present = pull.measuring.config, {run.pool: run for run in present_runs(pull)}
    if suite:
        scheduling.require_suite(suite, config.suites)
    added = False
    for pool in project.config.measuring_pools:
        if suite not in (None, *suites_in(config, pool)):
            continue
        if run := present.get(pool):
            if suite or run.suites:
                added |= scheduling.rerun(run, None, suite).adds_work
        elif suite:
            asked = {"priority": Run.Priority.RERUN, "trigger": JobTrigger.REQUEST}
            added = bool(scheduling.queue_run(project, pool, [suite], **asked, **_target(pull)))
    return added


def is_outdated(run: Run, project: Project) -> bool:
    if run.configuration_id == project.configuration_id:
        return False
    return not run.configuration.applied.measures_like(project.configuration)


def _target(pull: PullRequest) -> dict[str, Any]:
    sides = {"head": pull.head, "base": pull.pairing.base}
    return {"kind": Run.Kind.PULL_REQUEST, "pull_request": pull, "trusted": pull.trusted, **sides}


def _follow_pairing(pull: PullRequest) -> None:
    """Decide the pull request's sides and suites, and give them to the runs that are under way."""
    if (pairing := pair_pull(pull)).model_dump() != pull.paired:
        pull.paired = pairing.model_dump()
        pull.save(update_fields=["paired"])
    follow_pull_suites(pull)
    measuring = pull.runs.filter(state__in=UNFINISHED, kind=Run.Kind.PULL_REQUEST)
    for run in map(Run.locked, measuring.order_by("pk").values_list("pk", flat=True)):
        is_derived = run.configuration.derived_from_id == pull.project.configuration_id
        if pairing.problem:
            scheduling.cancel([run], pairing.problem)
        elif (
            run.pairing.fork_point != pairing.fork_point
            or (is_derived and run.configuration_id != pull.measuring.pk)
            or not scheduling.take_pairing(run, pairing)
        ):
            scheduling.cancel([run], "its base moved")


def _require(run: Run, suites: list[str], priority: Run.Priority) -> None:
    """Change the suites that a locked run needs, after a label or a trigger has changed."""
    added = {*suites} - {*run.suites}
    run.required_suites = suites
    restate(run)
    unmeasured = evidence_of(run).unmeasured
    lacking = [
        each
        for each in added & {*unmeasured}
        if not run.jobs.filter(suite=each, state__in=UNFINISHED)
    ]
    if lacking and run.unfinished:
        scheduling.add_suites(run, lacking, JobTrigger.PULL_REQUEST)
    elif lacking and run.pull_request:
        target = _target(run.pull_request)
        scheduling.queue_run(run.project, run.pool, lacking, priority=priority, **target)


def _lacks(run: Run | None) -> bool:
    """Whether there is no run, or one that Paceline itself cancelled before it was enough."""
    if run is None:
        return True
    was_cut_short = run.state == State.CANCELLED and not run.cancelled_by_hand
    return was_cut_short and not evidence_of(run).is_whole
