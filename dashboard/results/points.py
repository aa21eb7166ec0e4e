"""Turns default-branch results into history."""

from typing import Any

from benchmarks.evidence import Side
from benchmarks.judging.assess import Totals
from dashboard.results.models import Point, Series
from dashboard.runs.models import Job, Run


def metric_values(totals: Totals) -> dict[str, float]:
    values: dict[str, float] = {Series.Metric.TIME: totals.step_seconds}
    return values | ({Series.Metric.MEMORY: totals.peak_bytes} if totals.peak_bytes else {})


def record_points(job: Job) -> None:
    run = job.run
    if run.kind != Run.Kind.BRANCH or job.testbed_id is None:
        return
    config = run.config
    commits = run.project.commits.filter(sha__in=[run.head, run.base]).in_bulk().values()
    by_sha = {commit.sha: commit for commit in commits}
    for result in job.results.all():
        for side, totals in result.outcome.totals.items():
            commit = by_sha.get(run.base if side is Side.BASE else run.head)
            framework = config.reference if side is Side.REFERENCE else config.subject
            if commit is None or framework is None:
                continue
            for metric, value in metric_values(totals).items():
                series, _ = Series.objects.get_or_create(
                    project_id=run.project_id,
                    case=result.case,
                    metric=metric,
                    framework=framework.label,
                    testbed_id=job.testbed_id,
                )
                place: dict[str, Any] = {"series": series, "commit": commit, "segment": job.segment}
                if side in result.outcome.broken_sides:
                    Point.objects.filter(run=run, **place).delete()
                # A base only stands in for a commit that has no run of its own.
                elif side is not Side.BASE or not Point.objects.filter(**place).exclude(run=run):
                    Point.objects.update_or_create(**place, defaults={"value": value, "run": run})
