"""Counts the time that jobs hold workers and wait for them, so that a fleet can be sized."""

from django.utils import timezone

from benchmarks.digest import digest
from benchmarks.messages import Report
from dashboard.storage.runs.models import Attempt, Job, JobTrigger, Run

_EARLIER_TRIGGERS: dict[str, JobTrigger] = {Run.Kind.BRANCH: JobTrigger.BRANCH}


def note_claim(run: Run, job: Job) -> None:
    now = timezone.now()
    on_gpu = job.planned and job.plan.device != "cpu"
    Attempt.objects.create(
        project_id=run.project_id,
        lease=digest(job.lease),
        pool=run.pool,
        suite=job.suite,
        trigger=job.trigger or _EARLIER_TRIGGERS.get(run.kind, JobTrigger.PULL_REQUEST),
        started_at=now,
        waited_seconds=max(0.0, (now - max(job.queued_at, job.not_before)).total_seconds()),
        gpus=job.plan.world_size if on_gpu else 0,
    )


def note_use(job: Job, report: Report) -> None:
    """Extend the job's attempt to now. One whose worker dies ends at its last report."""
    if job.started_at:
        held = {} if report.gpus is None else {"gpus": report.gpus}
        seconds = (timezone.now() - job.started_at).total_seconds()
        Attempt.objects.filter(lease=digest(report.lease)).update(seconds=seconds, **held)
