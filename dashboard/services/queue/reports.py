"""Takes in a worker's report. Receiving one twice changes nothing."""

import secrets

from django.db import transaction
from django.utils import timezone

from benchmarks.messages import Report, ReportReceipt
from dashboard.services.broker import wake
from dashboard.services.queue.build_news import note_report
from dashboard.services.queue.claims import jobs_for
from dashboard.services.queue.leases import lease_time
from dashboard.services.queue.lifecycle import (
    fail_attempt,
    update_run,
    wait_for_build,
    wait_for_worker,
)
from dashboard.services.queue.segments import bridge_new_segment
from dashboard.services.queue.sharing import ProjectTurns, note_remote
from dashboard.services.queue.usage import note_use
from dashboard.services.queue.verdicts import restate
from dashboard.services.results.points import record_points
from dashboard.services.results.reach import move_traces, traces_all
from dashboard.services.results.segments import record_segment
from dashboard.services.results.store import set_aside, store_evidence
from dashboard.storage.projects.models import EventCounter, Refresh
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State, Worker


class LeaseLost(Exception):
    pass


def held_job(worker: Worker, number: int, lease: str) -> Job:
    if not (job := Job.objects.filter(pk=number, worker=worker).first()):
        raise LeaseLost("this worker does not hold that job")
    if not job.lease or not secrets.compare_digest(job.lease.encode(), lease.encode()):
        raise LeaseLost("the job has moved on to another attempt")
    return job


def receive_report(worker: Worker, number: int, report: Report) -> ReportReceipt:
    """Apply a worker's report, even after its lease expired, unless the job was claimed again."""
    job = _apply(worker, number, report)
    note_remote(job.run.project_id, report)  # after the run's lock, as it writes to the project
    note_report(job.run, report)
    is_idle = job.run.priority == Run.Priority.IDLE and job.state == State.RUNNING
    return ReportReceipt(give_way=is_idle and _real_work_waits(worker, job))


@transaction.atomic
def _apply(worker: Worker, number: int, report: Report) -> Job:
    run = Run.locked(held_job(worker, number, report.lease).run_id)
    job = held_job(worker, number, report.lease)  # again, now that nothing can change it
    job.run = run
    if job.state == State.DONE:
        return job
    if job.state not in UNFINISHED:
        raise LeaseLost(f"the job is {job.state}")
    now = timezone.now()
    Worker.objects.filter(pk=worker.pk).update(busy_at=now, seen_at=now)
    if job.state == State.QUEUED:  # it was taken for dead, and was only cut off
        job.failed_attempts = max(0, job.failed_attempts - 1)
    if job.segment and report.segment not in ("", job.segment):
        set_aside(job, "it went on with another driver or environment")
    has_begun = report.evidence or (report.state == "running" and not run.waiting_since)
    if run.state == State.QUEUED and has_begun:
        run.state, run.waiting_since = State.RUNNING, None
        restate(run)
    job.state, job.activity = State.RUNNING, report.activity
    job.lease_expires_at = now + lease_time()
    job.segment, job.journal = report.segment or job.segment, report.journal or job.journal
    job.attempt_seconds, job.attempt_phases = report.spent_seconds, report.phases
    job.imported |= {side: facts.model_dump() for side, facts in report.imported.items()}
    job.queued_at = now
    job.save()
    note_use(job, report)
    if report.evidence and job.planned:
        record_segment(job, report)
        if traces_all(run):
            move_traces(job, report.evidence)
        store_evidence(job, report.evidence)
        record_points(job)
    for case, explanation in report.explanations.items():
        job.results.filter(case=case).update(explained=explanation.model_dump(mode="json"))
        Refresh.mark_on_commit(run.pull_request)
    _end_attempt(run, job, report)
    if report.evidence or report.state != "running":
        update_run(run)
    if report.state not in ("running", "done"):
        wait_for_worker(run)
    return job


def _end_attempt(run: Run, job: Job, report: Report) -> None:
    if report.state == "running":
        return
    cases = 0 if run.kind == Run.Kind.DOCS else len(job.plan.cases)
    if report.state == "done" and job.results.count() == cases:
        job.state, job.log = State.DONE, report.log
        job.save()
        EventCounter.add(EventCounter.Name.JOB, run.project_id, "done")
        bridge_new_segment(job)
        return
    job.lease = ""
    if report.state == "released" or report.remote_stalled:
        job.state = State.QUEUED
        job.save()
        EventCounter.add(EventCounter.Name.JOB, run.project_id, "handed back")
        wake(run.pool)
    elif report.state == "waiting":
        wait_for_build(run, job, report.awaited, report.activity)
    else:
        fail_attempt(job, report.activity or "the worker left cases without a result")


def _real_work_waits(worker: Worker, job: Job) -> bool:
    if not worker.testbed:
        return False
    best = next(jobs_for(worker, worker.testbed.hardware, ProjectTurns(worker.pool)), None)
    return best is not None and best.run.priority < job.run.priority and best.turn_at < job.turn_at
