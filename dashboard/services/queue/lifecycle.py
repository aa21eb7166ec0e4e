"""State changes of a job and its run after a report or an expired lease. Hold the run's lock."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.plans import count_cases, count_run_cases
from benchmarks.config.triggers import usual_suites
from benchmarks.records.verdict import NOT_MEASURED, Verdict
from dashboard.services.broker import wake
from dashboard.services.queue.builds import build_deadline
from dashboard.services.queue.leases import lease_time
from dashboard.services.queue.verdicts import announce_change, state_verdict
from dashboard.services.results.calibration import record_calibration
from dashboard.services.results.standing import evidence_of
from dashboard.services.results.store import cheapest_open_launch
from dashboard.storage.projects.models import EventCounter
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State

MOST_ATTEMPTS = 3
# Each look costs a worker a few seconds, so a long build is looked for less often.
_SHORTEST_BUILD_CHECK, _LONGEST_BUILD_CHECK = timedelta(minutes=1), timedelta(minutes=5)


def fail_attempt(job: Job, why: str) -> None:
    job.failed_attempts += 1
    EventCounter.add(EventCounter.Name.JOB, job.run.project_id, "lapsed" if job.lease else "failed")
    if job.failed_attempts >= MOST_ATTEMPTS:
        job.state, job.activity = State.FAILED, f"gave up after {MOST_ATTEMPTS} tries: {why}"
    else:
        job.state, job.activity = State.QUEUED, f"will be tried again: {why}"
        job.not_before = timezone.now() + lease_time() / 6
    job.save()


def wait_for_build(run: Run, job: Job, commit: str, message: str) -> None:
    """Delay the run's queued jobs until their shared build is ready, or fail them on time-out."""
    now, minutes = timezone.now(), run.config.subject.build_wait_minutes
    run.waiting_since = run.waiting_since or now
    run.save(update_fields=["waiting_since"])
    deadline = build_deadline(run)
    message = f" ({message})" if message else ""
    side = {run.base: f" of base {commit[:10]}", run.head: f" of head {commit[:10]}", "": ""}
    build = f"the build{side.get(commit, '')}"
    job.state = State.QUEUED
    job.save()
    waiting = run.jobs.filter(state=State.QUEUED)
    if now >= deadline:
        why = f"{build} was not ready after {minutes:g} min{message}"
        waiting.update(state=State.FAILED, activity=why)
    else:
        pause = min(max(_SHORTEST_BUILD_CHECK, (now - run.waiting_since) / 8), _LONGEST_BUILD_CHECK)
        next_check = min(deadline, now + pause)
        waiting.update(not_before=next_check, activity=f"waiting for {build}{message}")


def update_run(run: Run) -> None:
    """Bring the run's state and verdict in line with its jobs."""
    status, jobs = (run.state, run.verdict), list(run.jobs.defer("journal", "log"))
    is_docs = run.kind == Run.Kind.DOCS
    if run.unfinished and not any(job.state in UNFINISHED for job in jobs):  # noqa: SIM102
        if is_docs or not _extend_undecided(run, jobs):
            run.state, run.finished_at = State.DONE, timezone.now()
    if is_docs:
        _judge_docs(run, jobs[0])
    else:
        state_verdict(run, evidence_of(run))
    if (run.kind, run.state, run.verdict) == (Run.Kind.CALIBRATION, State.DONE, ""):
        record_calibration(run)
    run.save()
    if status != (run.state, run.verdict):
        announce_change(run)


def wait_for_worker(run: Run) -> None:
    """Show a run as queued again, if a job was given back and no other is running."""
    states = set(run.jobs.values_list("state", flat=True))
    if run.state == State.RUNNING and State.QUEUED in states and State.RUNNING not in states:
        run.state = State.QUEUED
        run.save(update_fields=["state"])
        announce_change(run)


def _judge_docs(run: Run, job: Job) -> None:
    """A docs job that is done has an activity only if the build failed."""
    if run.state == State.DONE and job.activity:
        run.verdict = Verdict.BROKEN if job.state == State.DONE else NOT_MEASURED
        run.worst = {"case": "docs", "gist": job.activity}


def budget_seconds(run: Run, jobs: Sequence[Job]) -> float:
    """A run's time for measuring. A further suite, or one asked for again, brings its share."""
    asked = [job.suite for job in jobs if job.state != State.CANCELLED]
    cases = sum(count_cases(run.config, suite) for suite in asked)
    usual = count_run_cases(run.config, usual_suites(run.config, run.pool)) or cases or 1
    return run.config.budget_minutes * 60 * max(1, cases / usual)


def _extend_undecided(run: Run, jobs: list[Job]) -> bool:
    """Requeue, once, the undecided jobs if the run has time left. Returns whether any was."""
    left = budget_seconds(run, jobs) - sum(job.spent_seconds for job in jobs)
    extended = False
    for job in jobs:
        if job.state == State.DONE and not (job.extended or job.void_id):
            open_cases, seconds = cheapest_open_launch(job)
            if open_cases and seconds <= left:
                job.state, job.activity = State.QUEUED, "waiting to use the time that is left"
                job.extended, job.open_cases, job.lease = True, open_cases, ""
                job.queued_at = timezone.now()
                job.save()
                extended = True
    if extended:
        wake(run.pool)
    return extended
