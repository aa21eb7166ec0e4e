"""Loads the speed gate's inputs from the database."""

from datetime import timedelta

from django.utils import timezone

from benchmarks.config.bot import has_label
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
from dashboard.services.queue.pulls import is_outdated, present_runs
from dashboard.services.results.store import run_outcomes
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.runs.models import NOT_MEASURED, Run, State

_OUTAGE_AFTER = timedelta(minutes=15)
Hold = PullRequest.Hold
_SKIPPING_HOLDS = (Hold.DRAFT, Hold.TARGET, Hold.PATHS)  # the others do not pass a required gate


def verdict_matters(pull: PullRequest) -> bool:
    """Whether the gate or automerge needs the verdict, so that a new configuration reruns it."""
    config = pull.project.config
    return is_required(config.gate, pull.labels) or has_label(pull.labels, config.automerge.label)


def gate_of(pull: PullRequest) -> Gate:
    config = pull.project.config
    if pull.hold in _SKIPPING_HOLDS:
        return Gate(GateResult.SKIPPED, is_required(config.gate, pull.labels), pull.hold_reason)
    if config.uploads_only:
        return Gate(GateResult.SKIPPED, False, "this project's results are uploaded")
    runs = {run.pool: run for run in present_runs(pull)}
    measurements = [_measurement(pull, pool, runs.get(pool)) for pool in config.pools]
    waivers = [
        Waiver(each.ceilings, each.actor, each.reason)
        for each in pull.acceptances.order_by("pk")
        if each.commit == pull.head or each.change == pull.change != ""
    ]
    return decide(config.gate, pull.labels, measurements, waivers)


def _measurement(pull: PullRequest, pool: str, run: Run | None) -> Measurement:
    if pull.hold:
        return Measurement(pool, missing=pull.hold_reason)
    if run is None:
        return Measurement(pool, missing=f"pool {pool} has no run of this commit")
    if run.state == State.CANCELLED:
        return Measurement(pool, missing="the run was cancelled")
    if not run.unfinished and verdict_matters(pull) and is_outdated(run, pull.project):
        return Measurement(pool, pending=True)
    missing = ""
    if run.unfinished:
        # What a rerun starts from still stands, so its outage is nothing to waive.
        if run.is_rerun or timezone.now() - run.created_at < _OUTAGE_AFTER or able_workers(run):
            return Measurement(pool, pending=True, is_rerun=run.is_rerun)
        missing = f"pool {pool} has no live worker"
    elif failed := run.jobs.filter(state=State.FAILED).first():
        missing = f"suite {failed.suite} was not measured"
    elif run.verdict == NOT_MEASURED:
        missing = f"the samples of pool {pool} were voided"
    elif run.verdict == Verdict.SKIPPED:
        missing = f"pool {pool} compared no case"
    return Measurement(pool, run_outcomes(run), missing=missing, finished_at=run.finished_at)
