"""Turns the results of a branch's commits into history."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from benchmarks.judging.outcome import Outcome
from benchmarks.metrics.built_in import THROUGHPUT
from benchmarks.metrics.registry import METRICS
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from dashboard.services.results.history import NewPoint, put_points, remove_points
from dashboard.services.results.renames import Newcomer, suggest_joins
from dashboard.services.results.segments import history_key
from dashboard.storage.results.models import JoinSuggestion, Point, ReferenceVersion, Series
from dashboard.storage.runs.models import Job, Run


def record_points(job: Job) -> None:
    """Makes the job's points match its results, which may have lost a side or been voided."""
    run = job.run
    if run.kind not in (Run.Kind.BRANCH, Run.Kind.REFERENCE) or job.testbed_id is None:
        return
    segment = history_key(run.project, job.segment)
    stored = Point.objects.filter(
        commit__project=run.project_id,
        commit__sha__in=[run.head, run.base],
        segment=segment,
        series__testbed=job.testbed_id,
        series__branch=run.branch,
        series__case__in=[case.id for case in job.plan.cases],
    )
    known = {(point.series_id, point.commit_id): point for point in stored}
    wanted, drift, newcomers = [], {}, []
    for side, series, point in _points_of(job, segment):
        earlier = known.pop((point.series, point.commit.pk), None)
        is_new = series.last_position is None and not series.joined_to_id
        if is_new and side is not Side.BASE and point.commit.position:
            newcomers.append(Newcomer(series, point.commit.position, point.value))
        # These only stand in for a commit that has no run of its own.
        stands_in = side is Side.BASE or (side is Side.HEAD and run.kind == Run.Kind.REFERENCE)
        if stands_in and earlier and earlier.run_id != run.pk:
            if side is Side.HEAD and not series.exact:
                drift[series.benchmark_key] = earlier.value / point.value
        elif side is Side.REFERENCE:
            # Scaled, so that its ratio to head's point is the one that was measured side by side.
            wanted.append(point._replace(value=point.value * drift.get(series.benchmark_key, 1)))
            _note_version(series, point.commit.place, job)
        else:
            wanted.append(point)
    put_points(wanted, on_release_branch=bool(run.branch))
    if newcomers and not run.branch:
        fed = {point.series: point.commit.place for point in wanted}
        JoinSuggestion.objects.bulk_create(suggest_joins(run.project, newcomers, fed))
    lost = [point for point in known.values() if point.run_id == run.pk]
    remove_points([(each.pk, each.series_id, each.commit.place) for each in lost])


def _points_of(job: Job, segment: str) -> Iterator[tuple[Side, Series, NewPoint]]:
    """Each side's points. Of a case, head's come first."""
    assert job.testbed_id
    run, config = job.run, job.run.config
    commits = {each.sha: each for each in run.project.commits.filter(sha__in=[run.head, run.base])}
    reference = run.reference or next(iter(config.all_references), "")
    for result in job.results.all():
        outcome = result.outcome
        for side in (side for side in Side if side in outcome.totals):
            commit = commits.get(run.base if side is Side.BASE else run.head)
            framework = reference if side is Side.REFERENCE else config.subject.label
            if commit is None or not framework or side in outcome.broken_sides:
                continue
            for metric, value, kind in _values(outcome, side):
                series, _ = Series.objects.get_or_create(
                    project_id=run.project_id,
                    case=result.case,
                    metric=metric,
                    unit=kind.pop("unit"),
                    framework=framework,
                    testbed_id=job.testbed_id,
                    branch=run.branch,
                    defaults=kind,
                )
                is_own = side is Side.HEAD and value and not series.exact
                proven = _proven(outcome, metric) if is_own else None
                yield (
                    side,
                    series,
                    NewPoint(series.pk, commit, segment, value, run.pk, False, proven),
                )


def _values(outcome: Outcome, side: Side) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """Each metric's name and value, and the fields that describe its series."""
    totals = outcome.totals[side]
    for metric, value in totals.values.items():
        if metric in METRICS:
            yield metric, value, {"unit": METRICS[metric].unit}
    if rate := outcome.tokens_a_second(side):
        yield THROUGHPUT, rate, {"unit": "tokens/s", "higher_is_better": True, "recorded": True}
    for metric, own in totals.recorded.items():
        if own.value or own.exact:  # a noisy series is searched by ratios, so a zero is a gap
            kind = {
                "higher_is_better": own.better == "higher",
                "recorded": True,
                "exact": own.exact,
            }
            yield metric, own.value, {"unit": own.unit, **kind}


def _proven(outcome: Outcome, metric: str) -> float | None:
    judgement = outcome.judgements.get(metric)
    called = judgement and judgement.verdict in (Verdict.SLOWER, Verdict.FASTER)
    return judgement.change if judgement and called else None


def _note_version(series: Series, position: int, job: Job) -> None:
    """Record a reference's version where it changes. A run of an old commit does not count."""
    version = job.imported.get(Side.REFERENCE, {}).get("version", "")[:100]
    last = series.versions.order_by("pk").last()
    if (
        version
        and position >= (series.last_position or 0)
        and not (last and last.version == version)
    ):
        earlier = last.version if last else ""
        ReferenceVersion.objects.create(
            series=series, position=position, version=version, earlier=earlier
        )


def upgrade_positions(series: Collection[int]) -> defaultdict[int, list[int]]:
    """The positions at which each of a reference's series changes its version."""
    found = defaultdict(list)
    upgrades = ReferenceVersion.objects.filter(series__in=series).exclude(earlier="")
    for number, position in upgrades.order_by("position").values_list("series", "position"):
        found[number].append(position)
    return found
