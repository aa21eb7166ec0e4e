"""Queues calibration runs: on request, and for workers with nothing to do."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmarks.config.triggers import suites_in
from benchmarks.messages import ANY_POOL
from benchmarks.records import evidence
from dashboard.services.queue.pairing import nearest_built
from dashboard.services.queue.scheduling import queue_run
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State, Testbed, Worker

_IDLE_AFTER = timedelta(minutes=10)


def queue_calibration(
    project: Project, pool: str, priority: Run.Priority, testbed: Testbed | None = None
) -> Run:
    return queue_run(
        project,
        pool,
        kind=Run.Kind.CALIBRATION,
        priority=priority,
        head=(commit := nearest_built(project, project.tip) or project.tip),
        base=commit,
        only_testbed=testbed,
    )


@transaction.atomic
def refresh_calibration(worker: Worker, hardware: evidence.Hardware) -> None:
    """Queue a due calibration for an idle worker, where its hardware has measured before."""
    now = timezone.now()
    if worker.busy_at is None or now - worker.busy_at < _IDLE_AFTER:
        return
    for project in Project.active().exclude(tip=""):
        days = project.config.calibration_days
        for name, pool in project.config.pools.items():
            serving = hardware.serving(pool.device)
            if (
                project.config.uploads_only
                or not days
                or not serving
                or not suites_in(project.measuring.config, name)
                or worker.pool not in (name, ANY_POOL)
            ):
                continue
            testbed = Testbed.of(serving)
            runs = project.runs.filter(pool=name)
            fresh = runs.filter(
                Q(only_testbed=testbed) | Q(jobs__testbed=testbed),
                Q(created_at__gt=now - timedelta(days=days)) | Q(state__in=UNFINISHED),
                kind=Run.Kind.CALIBRATION,
            )
            used = Job.objects.filter(run__in=runs, testbed=testbed, state=State.DONE)
            if used.exists() and not fresh.exists():
                queue_calibration(project, name, Run.Priority.IDLE, testbed)
                return
