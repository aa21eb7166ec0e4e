"""Requeues the jobs of dead workers, and resends wake-up messages that may have been lost."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.services.broker import wake
from dashboard.services.queue.claims import waiting_jobs
from dashboard.services.queue.lifecycle import fail_attempt, update_run
from dashboard.storage.projects.models import EventCounter
from dashboard.storage.runs.models import Job, Run, State

_SCHEDULER_LATE = timedelta(minutes=2)


def is_scheduler_on_time() -> bool:
    since = timezone.now() - _SCHEDULER_LATE
    return EventCounter.objects.filter(name=EventCounter.Name.SWEEP, at__gt=since).exists()


def sweep() -> None:
    EventCounter.add(EventCounter.Name.SWEEP)
    lapsed = Job.objects.filter(state=State.RUNNING, lease_expires_at__lt=timezone.now())
    for number, run_id in lapsed.values_list("pk", "run_id"):
        with transaction.atomic():
            run = Run.locked(run_id)
            if job := lapsed.filter(pk=number).first():
                fail_attempt(job, f"worker {job.worker} stopped answering")
                update_run(run)
    for pool in waiting_jobs(ANY_POOL).order_by().values_list("run__pool", flat=True).distinct():
        wake(pool)
