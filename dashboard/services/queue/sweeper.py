"""Requeues the jobs of dead workers, and resends wake-up messages that may have been lost."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.services.broker import wake
from dashboard.services.queue.claims import waiting_jobs
from dashboard.services.queue.lifecycle import fail_attempt, update_run, wait_for_worker
from dashboard.services.queue.scheduling import cancel
from dashboard.storage.projects.models import EventCounter
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State, Testbed, Worker

_SCHEDULER_LATE = timedelta(minutes=2)
_RETIRED_AFTER = timedelta(days=3)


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
                wait_for_worker(run)
    _cancel_runs_for_retired_hardware()
    for pool in waiting_jobs(ANY_POOL).order_by().values_list("run__pool", flat=True).distinct():
        wake(pool)


def _cancel_runs_for_retired_hardware() -> None:
    """Cancel the runs that only one testbed may take, once none of its workers is heard."""
    long_ago = timezone.now() - _RETIRED_AFTER
    heard = Worker.objects.filter(seen_at__gt=long_ago, testbed__isnull=False)
    pinned = Run.objects.filter(state__in=UNFINISHED, created_at__lt=long_ago).exclude(
        only_testbed=None
    )
    for run in pinned.select_related("only_testbed"):
        pool, testbed = run.config.pools[run.pool], run.only_testbed
        serving = [each.testbed.hardware.serving(pool.device) for each in heard if each.testbed]
        if testbed not in [Testbed.of(each) for each in serving if each]:
            cancel([run], f"no worker with {testbed} has been heard for three days", by_hand=True)
