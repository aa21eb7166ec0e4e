"""Mends what lost messages and dead workers leave behind."""

from datetime import timedelta
from django.db import transaction
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.broker import wake
from dashboard.projects.models import Tally
from dashboard.runs.claims import waiting_jobs
from dashboard.runs.lifecycle import fail_attempt, settle
from dashboard.runs.models import Job, Run, State


_SCHEDULER_LATE = timedelta(minutes=2)


def is_scheduler_on_time() -> bool:
    since = timezone.now() - _SCHEDULER_LATE
    return Tally.objects.filter(name=Tally.Name.SWEEP, at__gt=since).exists()


def sweep() -> None:
    Tally.add(Tally.Name.SWEEP)
    lapsed = Job.objects.filter(state=State.RUNNING, lease_expires_at__lt=timezone.now())
    for number, run_id in lapsed.values_list("pk", "run_id"):
        with transaction.atomic():
            run = Run.locked(run_id)
            if job := lapsed.filter(pk=number).first():
                fail_attempt(job, f"worker {job.worker} stopped answering")
                settle(run)
    for pool in waiting_jobs(ANY_POOL).order_by().values_list("run__pool", flat=True).distinct():
        wake(pool)
