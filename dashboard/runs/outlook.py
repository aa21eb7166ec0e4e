"""Whether a waiting run will be served, and about when."""

import math
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from dashboard.projects.models import Project
from dashboard.runs.claims import testbed_for
from dashboard.runs.models import UNFINISHED, Run, State, Worker

_ABSENT_AFTER = timedelta(seconds=90)
_RECENT_RUNS = 10
_ROUNDING_MINUTES = 5  # each change of the figure costs an edit of the comment


@dataclass(frozen=True)
class Outlook:
    position: int  # 0 while it runs
    minutes: int | None  # until it is done; None without a live worker


def live_workers(pool: str) -> list[Worker]:
    live = Worker.objects.filter(seen_at__gt=timezone.now() - _ABSENT_AFTER)
    return list(live.filter(pool__in=[pool, ANY_POOL]).select_related("testbed"))


def able_workers(run: Run) -> int:
    testbeds = [worker.testbed for worker in live_workers(run.pool) if worker.testbed]
    return sum(testbed_for(run, testbed.hardware) is not None for testbed in testbeds)


def unserved_pools(project: Project) -> list[str]:
    """Pools with work that no live worker could take."""
    waiting = project.runs.filter(jobs__state=State.QUEUED, only_testbed=None)
    return [
        pool
        for pool in project.config.pools
        if (run := waiting.filter(pool=pool).first()) and not able_workers(run)
    ]


def outlook(run: Run) -> Outlook:
    measuring = Run.objects.filter(pool=run.pool).exclude(kind=Run.Kind.DOCS)
    earlier = Q(priority__lt=run.priority) | Q(priority=run.priority, pk__lt=run.pk)
    ahead = measuring.filter(earlier, state__in=UNFINISHED)
    position = 0 if run.state == State.RUNNING else ahead.filter(state=State.QUEUED).count() + 1
    if not (workers := able_workers(run)):
        return Outlook(position, None)
    recent = measuring.filter(project=run.project_id, state=State.DONE).order_by("-pk")
    spent = [_spent(each) for each in recent.prefetch_related("jobs")[:_RECENT_RUNS]]
    usual = sum(spent) / len(spent) if spent else run.config.budget_minutes * 60
    seconds = (usual * ahead.count() + max(usual - _spent(run), 1)) / workers
    return Outlook(position, math.ceil(seconds / 60 / _ROUNDING_MINUTES) * _ROUNDING_MINUTES)


def _spent(run: Run) -> float:
    return sum(job.spent_seconds for job in run.jobs.all())
