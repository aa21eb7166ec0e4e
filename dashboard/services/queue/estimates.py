"""Queue estimates: whether a waiting run has a worker, and about when it will finish."""

import math
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.services.queue.claims import may_take
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, Run, State, Worker

ABSENT_AFTER = timedelta(seconds=90)
_RECENT_RUNS = 10
_ROUNDING_MINUTES = 5  # each change of the figure costs an edit of the comment


@dataclass(frozen=True)
class QueueEstimate:
    position: int  # 0 while it runs
    minutes: int | None  # until it is done; None without a live worker


def live_workers(pool: str) -> list[Worker]:
    live = Worker.objects.filter(seen_at__gt=timezone.now() - ABSENT_AFTER)
    return list(live.filter(pool__in=[pool, ANY_POOL]).select_related("testbed"))


def able_workers(run: Run) -> int:
    workers = live_workers(run.pool)
    return sum(may_take(each, each.testbed.hardware, run) for each in workers if each.testbed)


def unserved_pools(project: Project) -> list[str]:
    """Pools with work that no live worker could take."""
    waiting = project.runs.filter(state__in=UNFINISHED, jobs__state=State.QUEUED, only_testbed=None)
    waiting = waiting.select_related("configuration").order_by("trusted")
    return [
        pool
        for pool in project.config.pools
        if (run := waiting.filter(pool=pool).first()) and not able_workers(run)
    ]


def estimate_wait(run: Run) -> QueueEstimate:
    measuring = Run.objects.filter(pool=run.pool).exclude(kind=Run.Kind.DOCS)
    turn = run.jobs.values("turn_at")[:1]
    ahead = measuring.filter(state__in=UNFINISHED, jobs__turn_at__lt=turn).distinct()
    position = 0 if run.state == State.RUNNING else ahead.filter(state=State.QUEUED).count() + 1
    if not (workers := able_workers(run)):
        return QueueEstimate(position, None)
    recent = measuring.filter(project=run.project_id, kind=run.kind, state=State.DONE)
    recent = recent.order_by("-pk")
    spent = [_spent(each) for each in recent.prefetch_related("jobs")[:_RECENT_RUNS]]
    usual = sum(spent) / len(spent) if spent else run.config.budget_minutes * 60
    seconds = (usual * ahead.count() + max(usual - _spent(run), 1)) / workers
    return QueueEstimate(position, math.ceil(seconds / 60 / _ROUNDING_MINUTES) * _ROUNDING_MINUTES)


def describe_wait(estimate: QueueEstimate) -> str:
    place = f"Position {estimate.position} in the queue" if estimate.position else "Running"
    if estimate.minutes is None:
        return f"{place}, but the pool has no live worker that can take it."
    return f"{place}; expected within about {estimate.minutes} minutes."


def _spent(run: Run) -> float:
    return sum(job.spent_seconds for job in run.jobs.all())
