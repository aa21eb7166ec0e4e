"""Takes in a worker's report. Receiving one twice changes nothing."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.messages import LEASE_SECONDS, Receipt, Report
from dashboard.results.points import record_points
from dashboard.results.store import store_evidence
from dashboard.runs.claims import testbed_for, waiting_jobs
from dashboard.runs.lifecycle import fail_attempt, settle, wait_for_build
from dashboard.runs.models import UNFINISHED, Job, Run, State, Worker


class LeaseLost(Exception):
    pass


def held_job(worker: Worker, number: int, lease: str) -> Job:
    if not (job := Job.objects.filter(pk=number, worker=worker).first()):
        raise LeaseLost("this worker does not hold that job")
    if not job.lease or not secrets.compare_digest(job.lease.encode(), lease.encode()):
        raise LeaseLost("the job has moved on to another attempt")
    return job


@transaction.atomic
def receive_report(worker: Worker, number: int, report: Report) -> Receipt:
    """It counts, even after its lease lapsed, unless a newer attempt has claimed the job."""
    run = Run.locked(held_job(worker, number, report.lease).run_id)
    job = held_job(worker, number, report.lease)  # again, now that nothing can change it
    if job.state == State.DONE:
        return Receipt()
    if job.state not in UNFINISHED:
        raise LeaseLost(f"the job is {job.state}")
    now = timezone.now()
    Worker.objects.filter(pk=worker.pk).update(busy_at=now)
    job.state, job.activity = State.RUNNING, report.activity
    job.lease_expires_at = now + timedelta(seconds=LEASE_SECONDS)
    job.segment = report.segment or job.segment
    job.attempt_seconds, job.attempt_phases = report.spent_seconds, report.phases
    job.imported |= {side: facts.model_dump() for side, facts in report.imported.items()}
    job.save()
    if report.evidence and job.planned:
        store_evidence(job, report.evidence)
        record_points(job)
    _end_attempt(run, job, report)
    if report.evidence or report.state != "running":
        settle(run)
    return Receipt(give_way=run.priority == Run.Priority.IDLE and _real_work_waits(worker))


def _end_attempt(run: Run, job: Job, report: Report) -> None:
    if report.state == "running":
        return
    cases = 0 if run.kind == Run.Kind.DOCS else len(job.plan.cases)
    if report.state == "done" and job.results.count() == cases:
        job.state, job.log = State.DONE, report.log
        job.save()
        return
    job.lease = ""
    if report.state == "released":
        job.state = State.QUEUED
        job.save()
    elif report.state == "waiting":
        wait_for_build(run, job, report.activity)
    else:
        fail_attempt(job, report.activity or "the worker left cases without a result")


def _real_work_waits(worker: Worker) -> bool:
    jobs = waiting_jobs(worker.pool).filter(run__priority__lt=Run.Priority.IDLE)
    testbed = worker.testbed
    return testbed is not None and any(testbed_for(job.run, testbed.hardware) for job in jobs)
