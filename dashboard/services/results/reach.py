"""Keeps what the default branch's cases run, and tells from that which suites reach a change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.schema import Config
from benchmarks.config.triggers import suites_in
from benchmarks.judging.outcome import seen_by_case
from benchmarks.reach.matching import Extent, FileReach, Seen, find_reach, suite_reaches
from benchmarks.records.evidence import Evidence
from benchmarks.records.reach import ChangedFile, Trace
from dashboard.services.results.standing import RunEvidence
from dashboard.storage.results.models import CaseTrace
from dashboard.storage.runs.models import Job, Run


def traces_all(run: Run) -> bool:
    """Whether a run is of the default branch's present, and not a backfill of its past."""
    is_present = run.priority != Run.Priority.IDLE
    return run.kind == Run.Kind.BRANCH and not run.branch and is_present


def move_traces(job: Job, reported: Mapping[str, Evidence]) -> None:
    """Take whole traces out of the launches, which are kept for good, and keep only the newest."""
    plan = job.plan
    for case in (case.id for case in plan.cases if case.id in reported):
        seen = Seen.in_launches(reported[case].launches)
        if seen.trace:
            CaseTrace.objects.update_or_create(
                project_id=job.run.project_id,
                pool=job.run.pool,
                case=case,
                defaults={"suite": job.suite, "device": plan.device, "stored": seen.model_dump()},
            )
        for samples in (
            each for launch in reported[case].launches for each in launch.sides.values()
        ):
            samples.trace = samples.trace and Trace()


def reaching_suites(
    project: int, config: Config, pool: str, suites: Collection[str], changed: Sequence[ChangedFile]
) -> dict[str, bool | None]:
    """Whether each suite reaches a change. None where it has not been traced yet."""
    if not (changed and suites):
        return dict.fromkeys(suites, False)
    seen, device = _branch_traces(project, pool, suites)
    device = device or config.pools[pool].device.replace("auto", "cuda")
    return {
        suite: suite_reaches(changed, suite, seen[suite], config, device)
        or (False if seen[suite] else None)
        for suite in suites
    }


def reach_of_run(run: Run, evidence: RunEvidence) -> list[FileReach]:
    """How far a run's cases ran each changed file. Empty until any was measured."""
    outcomes, config = evidence.standing.outcomes, run.config
    if not (seen := seen_by_case(outcomes)) or not run.change or not run.change.files:
        return []
    device = next(iter(evidence.results.values())).job.plan.device
    reach = find_reach(run.change.files, seen, {}, config, device)
    if all(each.extent is Extent.RUN for each in reach):
        return reach
    measured = {outcome.case.suite for outcome in outcomes}
    offered = [
        *suites_in(config, run.pool),
        *(each for each in CATALOGUE if each not in config.suites),
    ]
    others = [suite for suite in offered if suite not in measured]
    traces = _branch_traces(run.project_id, run.pool, others)[0]
    return find_reach(run.change.files, seen, {s: traces[s] for s in others}, config, device)


def _branch_traces(
    project: int, pool: str, suites: Iterable[str]
) -> tuple[defaultdict[str, list[Seen]], str]:
    """What each suite's cases ran, and on which device."""
    seen, device = defaultdict(list), ""
    for each in CaseTrace.objects.filter(project=project, pool=pool, suite__in=suites):
        seen[each.suite].append(Seen.model_validate(each.stored))
        device = each.device
    return seen, device
