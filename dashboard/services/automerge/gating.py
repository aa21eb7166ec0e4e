"""Loads the speed gate's inputs from the database."""

from collections.abc import Collection
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.bot import has_label
from benchmarks.judging.standing import JobOutcome
from benchmarks.judging.summary import counts
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from dashboard.services.automerge.gate import (
    Gate,
    GateResult,
    Measurement,
    Waiver,
    decide,
    is_required,
)
from dashboard.services.queue.estimates import able_workers
from dashboard.services.queue.pulls import is_outdated
from dashboard.services.queue.scheduling import required_suites
from dashboard.services.queue.verdicts import present_runs
from dashboard.services.results.standing import RunEvidence, evidence_of
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.runs.models import UNFINISHED, Run, State

_OUTAGE_AFTER = timedelta(minutes=15)
Hold = PullRequest.Hold
_SKIPPING_HOLDS = (Hold.DRAFT, Hold.TARGET, Hold.PATHS)  # the others do not pass a required gate


def verdict_matters(pull: PullRequest) -> bool:
    """Whether the gate or automerge needs the verdict, so that a new configuration reruns it."""
    config = pull.project.config
    return is_required(config.gate, pull.labels) or has_label(pull.labels, config.automerge.label)


def gate_of(pull: PullRequest) -> Gate:
    config = pull.project.config
    if config.uploads_only:
        return Gate(GateResult.SKIPPED, False, "this project's results are uploaded")
    runs = {run.pool: run for run in present_runs(pull)}
    pools = [pool for pool in config.pools if pool in runs or required_suites(pull, pool)]
    if why := _why_skipped(pull, runs.values(), has_suites=bool(pools)):
        return Gate(GateResult.SKIPPED, is_required(config.gate, pull.labels), why)
    measurements = [_measurement(pull, pool, runs.get(pool)) for pool in pools]
    if problem := pull.measuring.problem:
        measurements.append(Measurement("", missing=f"its suites are invalid: {problem}"))
    waivers = [
        Waiver(each.ceilings, each.actor, each.reason)
        for each in pull.acceptances.order_by("pk")
        if each.commit == pull.head or each.change == pull.change != ""
    ]
    return decide(config.gate, pull.labels, measurements, waivers)


def _why_skipped(pull: PullRequest, runs: Collection[Run], *, has_suites: bool) -> str:
    if pull.hold in _SKIPPING_HOLDS and not runs:
        return pull.hold_reason
    if pull.hold or pull.measuring.problem or any(run.verdict for run in runs):
        return ""
    if pull.pairing.only_documents:
        return "it changes only documents or tests, and CI did not build it"
    if not has_suites and any(s.runs_on("reach") for s in pull.measuring.config.suites.values()):
        return "no suite reaches its change"
    return "" if has_suites else "no suite runs on it without a label or a command"


def _measurement(pull: PullRequest, pool: str, run: Run | None) -> Measurement:
    obstacle = pull.hold_reason or pull.pairing.problem
    if run is None:
        return Measurement(pool, missing=obstacle or f"pool {pool} has no run of this commit")
    if verdict_matters(pull) and not obstacle and is_outdated(run, pull.project):
        return Measurement(pool, pending=True)
    evidence = evidence_of(run)
    missing = _why_incomplete(run, evidence)
    missing = missing and (pull.pairing.problem or missing)
    is_overdue = timezone.now() - run.created_at > _OUTAGE_AFTER
    # Nobody has to wait for a rerun, since cancelling it loses nothing.
    if run.unfinished and not run.is_rerun and is_overdue and not able_workers(run):
        return Measurement(pool, evidence.standing, missing=f"pool {pool} has no live worker")
    latest = {each.outcome.case.id: each for each in evidence.results if each.is_final}
    return Measurement(
        pool,
        evidence.standing,
        pending=run.unfinished or _awaits_parent(run),
        is_rerun=run.is_rerun,
        missing=missing,
        finished_at=run.finished_at,
        works_now=[case for case, each in latest.items() if _head_ran(each, evidence)],
    )


def _awaits_parent(run: Run) -> bool:
    """Whether a change that is to be taken out of this run's is still being measured."""
    between = [each.sha for each in run.pairing.between if each.changes_code]
    parents = Run.objects.filter(project=run.project_id, kind=run.kind, pool=run.pool)
    return (
        bool(between)
        and parents.filter(head__in=between, state__in=UNFINISHED, is_rerun=False).exists()
    )


def _why_incomplete(run: Run, evidence: RunEvidence) -> str:
    if evidence.unmeasured and run.state == State.CANCELLED:
        return "the run was cancelled"
    if evidence.unmeasured:
        return f"suite {next(iter(evidence.unmeasured))} was not measured"
    if not evidence.is_whole:
        return f"the samples of pool {run.pool} were voided"
    counted = [each for each in evidence.standing.outcomes if counts(each)]
    if unclear := [each.case.id for each in counted if each.unattributed]:
        return (
            f"{unclear[0]} is worse than at {run.base[:10]}, which may be the work of the commits "
            "in between; update the branch, or have CI build its base"
        )
    unbuilt = {each.side for result in evidence.results.values() for each in result.failed_builds}
    if unbuilt >= {Side.HEAD, Side.BASE} and not any(each.totals for each in counted):
        return "neither head nor base could be built"
    if run.suites and all(each.verdict is Verdict.SKIPPED for each in counted):
        return f"pool {run.pool} compared no case"
    return ""


def _head_ran(found: JobOutcome, evidence: RunEvidence) -> bool:
    outcome, job = found.outcome, evidence.results[found].job
    return Side.HEAD in outcome.totals and not (Side.HEAD in outcome.broken_sides or job.void_id)
