"""Queue estimates: whether a waiting run has a worker, and about when it will finish."""

import math
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.plans import known_cases
from benchmarks.config.triggers import suites_in
from benchmarks.messages import ANY_POOL
from dashboard.services.queue.builds import build_deadline
from dashboard.services.queue.claims import may_take
from dashboard.services.queue.requests import needs_present_worker
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, Run, State, Worker

ABSENT_AFTER = timedelta(seconds=90)
_RECENT_RUNS = 10
_ROUNDING_MINUTES = 5  # each change of the figure costs an edit of the comment


@dataclass(frozen=True)
class QueueEstimate:
    position: int  # 0 while it runs
    minutes: int | None  # until it is done; None without a live worker
    obstacle: str = ""  # what it waits for, if that is not a worker


def live_workers(pool: str) -> list[Worker]:
    live = Worker.objects.filter(seen_at__gt=timezone.now() - ABSENT_AFTER, stopped=False)
    return list(live.filter(pool__in=[pool, ANY_POOL]).select_related("testbed"))


def measurable_cases(project: Project, pool: str) -> list[str]:
    """The cases of the profiles that a pool's workers use. Of every profile, while it has none."""
    config, settings = project.measuring.config, project.config.pools[pool]
    workers = Worker.objects.filter(pool__in=[pool, ANY_POOL]).exclude(token_hash="")
    testbeds = [each.testbed for each in workers.select_related("testbed") if each.testbed]
    devices = {s.device for each in testbeds if (s := each.hardware.serving(settings.device))}
    pools = [settings.model_copy(update={"device": device}) for device in sorted(devices)]
    suites = suites_in(config, pool)
    cases = dict.fromkeys(known_cases(config, pools or [settings]))
    return [case for case in cases if case.partition("/")[0] in suites]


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
    if run.state == State.QUEUED and (obstacle := _obstacle(run)):
        return QueueEstimate(0, None, obstacle)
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


def _obstacle(run: Run) -> str:
    if run.project.worker_stall:
        return "the workers cannot fetch the project's code, and try again every few minutes"
    workers = live_workers(run.pool)
    are_outdated = workers and all(each.is_outdated for each in workers)
    if are_outdated and any(needs_present_worker(run, suite) for suite in ("", *run.suites)):
        return "the pool's workers are too old for this project's builds; upgrade Paceline on them"
    waiting = run.jobs.filter(state=State.QUEUED, not_before__gt=timezone.now()).only(
        "run", "activity"
    )
    if run.waiting_since and (job := waiting.first()):
        return f"{job.activity}, until {build_deadline(run):%H:%M} UTC at the latest"
    return ""


def describe_wait(estimate: QueueEstimate) -> str:
    if estimate.obstacle:
        return f"{estimate.obstacle[0].upper()}{estimate.obstacle[1:]}."
    place = f"Position {estimate.position} in the queue" if estimate.position else "Running"
    if estimate.minutes is None:
        return f"{place}, but the pool has no live worker that can take it."
    return f"{place}; expected within about {estimate.minutes} minutes."


def _spent(run: Run) -> float:
    return sum(job.spent_seconds for job in run.jobs.all())
