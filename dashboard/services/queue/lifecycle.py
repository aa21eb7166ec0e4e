"""State changes of a job and its run after a report or an expired lease. Hold the run's lock."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import blames_head, run_verdict, severity
from benchmarks.records.evidence import Side
from benchmarks.reports import figures
from dashboard.services.broker import wake
from dashboard.services.queue.leases import lease_time
from dashboard.services.results.calibration import record_calibration
from dashboard.services.results.store import cheapest_open_launch, run_outcomes
from dashboard.storage.projects.models import EventCounter, Refresh
from dashboard.storage.runs.models import NOT_MEASURED, UNFINISHED, Job, Run, State

MOST_ATTEMPTS = 3
_BUILD_CHECK_SECONDS = 60


def fail_attempt(job: Job, why: str) -> None:
    job.failed_attempts += 1
    EventCounter.add(EventCounter.Name.JOB, job.run.project_id, "lapsed" if job.lease else "failed")
    if job.failed_attempts >= MOST_ATTEMPTS:
        job.state, job.activity = State.FAILED, f"gave up after {MOST_ATTEMPTS} tries: {why}"
    else:
        job.state, job.activity = State.QUEUED, f"will be tried again: {why}"
        job.not_before = timezone.now() + lease_time() / 6
    job.save()


def wait_for_build(run: Run, job: Job, message: str) -> None:
    """Delay the run's queued jobs until their shared build is ready, or fail them on time-out."""
    now, minutes = timezone.now(), run.config.subject.build_wait_minutes
    run.waiting_since = run.waiting_since or now
    run.save(update_fields=["waiting_since"])
    deadline = run.waiting_since + timedelta(minutes=minutes)
    message = f" ({message})" if message else ""
    job.state = State.QUEUED
    job.save()
    waiting = run.jobs.filter(state=State.QUEUED)
    if now >= deadline:
        why = f"the build was not ready after {minutes:g} min{message}"
        waiting.update(state=State.FAILED, activity=why)
    else:
        next_check = min(deadline, now + timedelta(seconds=_BUILD_CHECK_SECONDS))
        waiting.update(not_before=next_check, activity=f"waiting for the build{message}")


def update_run(run: Run) -> None:
    """Bring the run's state and verdict in line with its jobs."""
    status, jobs = (run.state, run.verdict), list(run.jobs.select_related("testbed"))
    if run.kind != Run.Kind.DOCS:
        _judge(run, jobs)
    elif not any(job.state in UNFINISHED for job in jobs):
        run.state, run.finished_at = State.DONE, timezone.now()
    run.save()
    if status != (run.state, run.verdict):
        Refresh.mark_on_commit(run.pull_request)


def _judge(run: Run, jobs: list[Job]) -> None:
    outcomes = run_outcomes(run)
    verdict, worst = run_verdict(outcomes), _describe_worst(outcomes, jobs)
    # A calibration's planted slowdowns are not head's fault.
    at_fault = run.kind != Run.Kind.CALIBRATION and any(map(blames_head, outcomes))
    if run.unfinished and (
        any(job.state in UNFINISHED for job in jobs) or _extend_undecided(run, jobs)
    ):
        confirmed = any(blames_head(each) and not each.provisional for each in outcomes)
        run.verdict = verdict if at_fault and confirmed else ""
    else:
        run.state, run.finished_at = State.DONE, run.finished_at or timezone.now()
        incomplete = any(job.state == State.FAILED for job in jobs)
        incomplete |= any(outcome.lacks_evidence for outcome in outcomes)
        run.verdict = NOT_MEASURED if incomplete and not at_fault else verdict
        if run.kind == Run.Kind.CALIBRATION and not incomplete:
            run.verdict = "" if record_calibration(run) else NOT_MEASURED
    if not run.standing_verdict:  # a standing verdict keeps its own worst case
        run.worst = worst


def _describe_worst(outcomes: list[Outcome], jobs: list[Job]) -> dict[str, Any]:
    if not (worst := min(outcomes, key=severity, default=None)):
        return {}
    return {
        "case": worst.case.id,
        "gist": figures.gist(worst),
        "at_fault": worst.at_fault,
        "breaks_head": any(Side.HEAD in outcome.broken_sides for outcome in outcomes),
        "devices": sorted({str(job.testbed) for job in jobs if job.testbed}),
    }


def _extend_undecided(run: Run, jobs: list[Job]) -> bool:
    """Requeue, once, the undecided jobs if the run has time left. Returns whether any was."""
    left = run.config.budget_minutes * 60 - sum(job.spent_seconds for job in jobs)
    extended = False
    for job in jobs:
        if job.state == State.DONE and not job.extended:
            open_cases, seconds = cheapest_open_launch(job)
            if open_cases and seconds <= left:
                job.state, job.activity = State.QUEUED, "waiting to use the time that is left"
                job.extended, job.open_cases, job.lease = True, open_cases, ""
                job.save()
                extended = True
    if extended:
        wake(run.pool)
    return extended
