"""One line about each run, for the project's page."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import severity
from benchmarks.messages import ANY_POOL
from dashboard.projects.models import Project
from dashboard.results.models import Result
from dashboard.runs.claims import testbed_for
from dashboard.runs.models import Run, State, Worker

_ABSENT_AFTER = timedelta(seconds=90)


@dataclass(frozen=True)
class RunLine:
    run: Run
    worst: Outcome | None
    devices: list[str]


def latest_by_pool(runs: Iterable[Run]) -> list[Run]:
    """Takes one pull request's runs."""
    ordered = sorted(runs, key=lambda run: run.pk)
    return list({run.pool: run for run in ordered if run.head == ordered[-1].head}.values())


def describe_runs(runs: list[Run]) -> list[RunLine]:
    results = defaultdict(list)
    stored = Result.objects.filter(job__run__in=runs).select_related("job__testbed")
    for result in stored.defer("failures", "job__planned"):
        results[result.job.run_id].append(result)
    return [
        RunLine(
            run,
            worst=min((result.outcome for result in results[run.pk]), key=severity, default=None),
            devices=sorted({str(result.job.testbed) for result in results[run.pk]}),
        )
        for run in runs
    ]


def unserved_pools(project: Project) -> list[str]:
    """Pools with work that no live worker could take."""
    live = Worker.objects.filter(seen_at__gt=timezone.now() - _ABSENT_AFTER)
    workers = [(worker.pool, worker.testbed) for worker in live.select_related("testbed")]
    waiting = project.runs.filter(jobs__state=State.QUEUED, only_testbed=None)
    return [
        pool
        for pool in project.config.pools
        if (run := waiting.filter(pool=pool).first())
        and not any(
            served in (pool, ANY_POOL) and testbed and testbed_for(run, testbed.hardware)
            for served, testbed in workers
        )
    ]
