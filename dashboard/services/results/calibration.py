"""Calibration: a testbed's verdicts on identical code, and on slowdowns of known size."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Sum

from benchmarks.config.plans import SuitePlan
from benchmarks.judging.assess import usable_launches
from benchmarks.judging.looks import LAUNCHES_TO_EXCLUDE_LUCK
from benchmarks.judging.noise import measure_noise, pool_noise
from benchmarks.judging.outcome import Outcome
from benchmarks.records.evidence import Noise
from benchmarks.records.verdict import Verdict
from dashboard.services.results.store import known_evidence
from dashboard.storage.results.models import Calibration, Result
from dashboard.storage.runs.models import Run, Testbed

PLANTED_SIZES = (0.03, 0.05, 0.10, 0.25)
_POOLED_CALIBRATIONS = 3


def with_planted_slowdowns(plan: SuitePlan) -> SuitePlan:
    """The plan plus slowed copies of its last case. Not for loaders, whose prefetch hides it."""
    cases = [case.model_copy(update={"floor": None}) for case in plan.cases]
    deciding = [case for case in cases if not case.muted]
    if plan.kind != "loading" and deciding:
        last = deciding[-1]
        cases += [
            last.model_copy(update={"id": f"{last.id} (planted {size:.0%})", "planted": size})
            for size in PLANTED_SIZES
        ]
    for case in cases[: len(plan.cases)]:
        case.fewest_launches = LAUNCHES_TO_EXCLUDE_LUCK
    return plan.model_copy(update={"cases": cases})


def with_calibrated_noise(plan: SuitePlan, run: Run, testbed: Testbed, at: datetime) -> SuitePlan:
    """The plan with each case's noise between launches, from the pool's calibrations until `at`."""
    calibrations = testbed.calibrations.filter(
        run__project=run.project_id, run__pool=run.pool, run__finished_at__lte=at
    )
    latest = list(
        calibrations.order_by("-run__finished_at").values_list("noise", flat=True)[
            :_POOLED_CALIBRATIONS
        ]
    )
    for case in plan.cases:
        case.noise = pool_noise([Noise(**each[case.id]) for each in latest if case.id in each])
    return plan


def record_calibration(run: Run) -> None:
    """Store a run's calibration of each testbed."""
    by_testbed: defaultdict[int, list[Outcome]] = defaultdict(list)
    for result in Result.objects.filter(job__run=run).select_related("job"):
        if result.job.testbed_id and result.outcome.time and not result.outcome.case.muted:
            by_testbed[result.job.testbed_id].append(result.outcome)
    for testbed, outcomes in by_testbed.items():
        same = [outcome.verdict for outcome in outcomes if not outcome.case.planted]
        planted = [outcome for outcome in outcomes if outcome.case.planted]
        fields = {
            "comparisons": len(same),
            "false_alarms": same.count(Verdict.SLOWER) + same.count(Verdict.FASTER),
            "inconclusive": same.count(Verdict.INCONCLUSIVE),
            "planted": [
                {"case": each.case.id, "size": each.case.planted, "verdict": each.verdict}
                for each in planted
            ],
            "detectable": _smallest_caught(planted),
            "noise": _noise(run, testbed),
        }
        Calibration.objects.update_or_create(run=run, testbed_id=testbed, defaults=fields)


def _noise(run: Run, testbed: int) -> dict[str, object]:
    found: dict[str, object] = {}
    for job in run.jobs.filter(testbed=testbed):
        known = known_evidence(job, job.segment)
        for case in job.plan.cases:
            if not case.planted and (noise := measure_noise(usable_launches(known[case.id]))):
                found[case.id] = noise.model_dump()
    return found


def _smallest_caught(planted: Sequence[Outcome]) -> float | None:
    """The smallest size from which on every planted slowdown was called `slower`."""
    missed = [each.case.planted for each in planted if each.verdict is not Verdict.SLOWER]
    sizes = [each.case.planted for each in planted if each.case.planted > max(missed, default=0)]
    return min(sizes, default=None)


def describe_calibration(testbed: Testbed, *projects: int) -> str:
    """A summary of the false alarms in all calibrations, and the latest's detectable change."""
    calibrations = testbed.calibrations.filter(run__project__in=projects)
    if not (latest := calibrations.order_by("pk").last()):
        return "not calibrated yet"
    sums = calibrations.aggregate(
        alarms=Sum("false_alarms"), cases=Sum("comparisons"), open=Sum("inconclusive")
    )
    alarms = f"{sums['alarms']} false alarm{'' if sums['alarms'] == 1 else 's'}"
    compared = f"{sums['cases']} comparison{'' if sums['cases'] == 1 else 's'} of identical code"
    compared += f", {sums['open']} inconclusive" if sums["open"] else ""
    smallest = f"{latest.detectable:.0%}" if latest.detectable else "not established"
    return f"{alarms} in {compared}; smallest detectable change: {smallest}"
