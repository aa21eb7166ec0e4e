"""Turns default-branch results into history."""

from collections.abc import Iterator

from benchmarks.judging.assess import Outcome
from benchmarks.metrics.registry import METRICS
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from dashboard.services.results.history import NewPoint, put_points, repack
from dashboard.storage.results.models import Point, Series
from dashboard.storage.runs.models import Job, Run


def record_points(job: Job) -> None:
    """Makes the job's points match its results, which may have lost a side or been voided."""
    run = job.run
    if run.kind != Run.Kind.BRANCH or job.testbed_id is None:
        return
    stored = Point.objects.filter(
        commit__project=run.project_id,
        commit__sha__in=[run.head, run.base],
        segment=job.segment,
        series__testbed=job.testbed_id,
        series__case__in=[case.id for case in job.plan.cases],
    )
    known = {(point.series_id, point.commit_id): point for point in stored}
    wanted = []
    for side, point in _points_of(job):
        earlier = known.pop((point.series, point.commit.pk), None)
        # A base only stands in for a commit that has no run of its own.
        if side is not Side.BASE or earlier is None or earlier.run_id == run.pk:
            wanted.append(point)
    put_points(wanted)
    if lost := [point for point in known.values() if point.run_id == run.pk]:
        Point.objects.filter(pk__in=[point.pk for point in lost]).delete()
        repack({each.series_id for each in lost}, min(each.commit.position or 0 for each in lost))


def _points_of(job: Job) -> Iterator[tuple[Side, NewPoint]]:
    assert job.testbed_id
    run, config = job.run, job.run.config
    commits = {each.sha: each for each in run.project.commits.filter(sha__in=[run.head, run.base])}
    for result in job.results.all():
        outcome = result.outcome
        for side, totals in outcome.totals.items():
            commit = commits.get(run.base if side is Side.BASE else run.head)
            framework = config.reference if side is Side.REFERENCE else config.subject
            if commit is None or framework is None or side in outcome.broken_sides:
                continue
            for metric in (name for name in totals.values if name in METRICS):
                series, _ = Series.objects.get_or_create(
                    project_id=run.project_id,
                    case=result.case,
                    metric=metric,
                    unit=METRICS[metric].unit,
                    framework=framework.label,
                    testbed_id=job.testbed_id,
                )
                proven = _proven(outcome, metric) if side is Side.HEAD else None
                yield (
                    side,
                    NewPoint(
                        series.pk, commit, job.segment, totals.values[metric], run.pk, False, proven
                    ),
                )


def _proven(outcome: Outcome, metric: str) -> float | None:
    judgement = outcome.judgements.get(metric)
    called = judgement and judgement.verdict in (Verdict.SLOWER, Verdict.FASTER)
    return judgement.change if judgement and called else None
