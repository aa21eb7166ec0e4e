"""The state of the queue and the workers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min, Q
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.services.queue.estimates import ABSENT_AFTER, unserved_pools
from dashboard.services.results.calibration import describe_calibration
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, Job, State, Worker


@dataclass(frozen=True)
class QueueLoad:
    queued: int = 0
    running: int = 0
    oldest: datetime | None = None


@dataclass(frozen=True)
class WorkerView:
    worker: Worker
    is_live: bool
    jobs: list[Job]
    other_jobs: int  # of projects that the visitor cannot see
    calibration: str


@dataclass(frozen=True)
class PoolView:
    name: str
    load: QueueLoad
    workers: list[WorkerView]
    unserved: bool


def loads(projects: Sequence[Project]) -> dict[str, QueueLoad]:
    """The queue's load in each pool."""
    jobs = Job.objects.filter(state__in=UNFINISHED, run__project__in=projects)
    queued = Q(state=State.QUEUED)
    rows = (
        jobs.order_by()
        .values("run__pool")
        .annotate(
            queued=Count("pk", filter=queued),
            running=Count("pk", filter=~queued),
            oldest=Min("run__created_at", filter=queued),
        )
    )
    return {
        row["run__pool"]: QueueLoad(row["queued"], row["running"], row["oldest"]) for row in rows
    }


def queue_health(project: Project) -> QueueLoad:
    found = loads([project]).values()
    oldest = min((load.oldest for load in found if load.oldest), default=None)
    return QueueLoad(
        sum(load.queued for load in found), sum(load.running for load in found), oldest
    )


def pools_of(projects: Sequence[Project]) -> list[str]:
    return list(dict.fromkeys(pool for project in projects for pool in project.config.pools))


def is_live(worker: Worker) -> bool:
    is_heard = worker.seen_at is not None and timezone.now() - worker.seen_at < ABSENT_AFTER
    return is_heard and not worker.stopped


def view_pools(projects: Sequence[Project], *, every_worker: bool) -> list[PoolView]:
    names, by_pool = pools_of(projects), loads(projects)
    workers = Worker.objects.exclude(token_hash="").select_related("testbed").order_by("name")
    workers = (
        workers if every_worker else workers.filter(pool__in=[*names, ANY_POOL] if names else [])
    )
    running = defaultdict(list)
    for job in (
        Job.objects.filter(state=State.RUNNING).select_related("run").defer("journal", "planned")
    ):
        running[job.worker_id].append(job)
    visible, views = {project.pk for project in projects}, []
    calibrations: dict[int | None, str] = {None: ""}
    for worker in workers:
        if worker.testbed and worker.testbed_id not in calibrations:
            calibrations[worker.testbed_id] = describe_calibration(worker.testbed, *visible)
        own = [job for job in running[worker.pk] if job.run.project_id in visible]
        hidden = len(running[worker.pk]) - len(own)
        views.append(
            WorkerView(worker, is_live(worker), own, hidden, calibrations[worker.testbed_id])
        )
    unserved = {pool for project in projects for pool in unserved_pools(project)}
    return [
        PoolView(
            name,
            by_pool.get(name, QueueLoad()),
            [v for v in views if v.worker.pool == name],
            name in unserved,
        )
        for name in dict.fromkeys([*names, *(view.worker.pool for view in views)])
    ]
