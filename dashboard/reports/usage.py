"""The GPU hours that jobs took, and how long they waited for a worker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from django.db.models import Count, F, QuerySet, Sum
from django.utils import timezone

from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Attempt

DAYS = (1, 7, 30, 90)


@dataclass(frozen=True)
class UsageRow:
    project: str
    pool: str
    suite: str
    trigger: str
    jobs: int
    seconds: float
    gpu_seconds: float

    @property
    def hours(self) -> float:
        return self.seconds / 3600

    @property
    def gpu_hours(self) -> float:
        return self.gpu_seconds / 3600


@dataclass(frozen=True)
class PoolWaits:
    pool: str
    trigger: str
    jobs: int
    median: float
    p95: float
    longest: float


def attempts_of(projects: Sequence[Project], days: float | None = None) -> QuerySet[Attempt]:
    attempts = Attempt.objects.filter(project__in=projects)
    since = timezone.now() - timedelta(days=days) if days else None
    return attempts.filter(started_at__gte=since) if since else attempts


def sum_usage(attempts: QuerySet[Attempt]) -> list[UsageRow]:
    """The time held by project, pool, suite and trigger, most first."""
    rows = attempts.values_list("project__name", "pool", "suite", "trigger").annotate(
        Count("pk"), held=Sum("seconds"), on_gpus=Sum(F("seconds") * F("gpus"))
    )
    return [UsageRow(*row) for row in rows.order_by("-on_gpus", "-held")]


def sum_waits(attempts: QuerySet[Attempt]) -> list[PoolWaits]:
    waits = defaultdict(list)
    for pool, trigger, seconds in attempts.values_list("pool", "trigger", "waited_seconds"):
        waits[pool, trigger].append(seconds)
    return [
        PoolWaits(*key, len(seconds), *np.percentile(seconds, [50, 95, 100]).tolist())
        for key, seconds in sorted(waits.items())
    ]
