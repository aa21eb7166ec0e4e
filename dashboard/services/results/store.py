"""Keeps a job's evidence, pools it with earlier runs', and judges it."""

from collections.abc import Mapping

from django.db.models import Min, Q, QuerySet

from benchmarks.judging.assess import assess, needs_launch
from benchmarks.records.evidence import Evidence, Failure, Launch
from dashboard.storage.results.models import Result, StoredLaunch
from dashboard.storage.runs.models import Job, Run, State

# Each further testbed that measures the same commits gets this much less of the false alarms.
_ALLOWANCE_DIVISOR = 10
_EACH_BY_ITSELF = (Run.Kind.CALIBRATION, Run.Kind.REFERENCE)


def has_base(job: Job) -> bool:
    """Whether the job compares. A suite on trial runs on head alone."""
    return bool(job.run.base) and job.suite not in job.run.configuration.trials


def _launches_of_commits(job: Job) -> QuerySet[StoredLaunch]:
    run = job.run
    launches = StoredLaunch.objects.filter(
        job__run__project=run.project_id,
        job__run__kind=run.kind,
        job__run__head=run.head,
        job__run__base=run.base,
    )
    return launches.filter(job=job) if run.kind in _EACH_BY_ITSELF else launches


def pooled_launches(job: Job) -> QuerySet[StoredLaunch]:
    """The launches of every run on this job's head, base and testbed, oldest first.

    Each calibration, and each run of a further reference, stands by itself.
    """
    return _launches_of_commits(job).filter(testbed=job.testbed_id).order_by("pk")


def family_size(job: Job) -> int:
    """The number that the run's allowance of false alarms is divided by, for a case of this job.

    A rerun on other hardware starts afresh, so it must not get a whole allowance again.
    """
    cases = [case.id for case in job.plan.cases]
    launches = _launches_of_commits(job).filter(
        case__in=cases, void=None, job__run__pool=job.run.pool
    )
    firsts = launches.values_list("testbed").annotate(first=Min("pk")).order_by("first")
    testbeds = [testbed for testbed, _ in firsts]
    return job.run.case_count(job.suite) * int(
        _ALLOWANCE_DIVISOR ** [*testbeds, job.testbed_id].index(job.testbed_id)
    )


def known_evidence(job: Job, segment: str | None = None) -> dict[str, Evidence]:
    """Each case's evidence: this job's own, and the launches before it. Nothing that is void."""
    known = {case.id: Evidence() for case in job.plan.cases}
    launches = pooled_launches(job).filter(case__in=known, void=None)
    if job.started_at:
        launches = launches.filter(Q(job=job) | Q(created_at__lte=job.started_at))
    if segment is not None:
        launches = launches.filter(segment=segment)
    for case, samples in launches.values_list("case", "samples"):
        known[case].launches.append(Launch.model_validate(samples))
    for result in [] if job.void_id else job.results.filter(case__in=known):
        known[result.case].failures = [Failure.model_validate(each) for each in result.failures]
        known[result.case].skipped = result.skipped
        known[result.case].same_code = result.outcome.same_code
    return known


def store_evidence(job: Job, reported: Mapping[str, Evidence]) -> None:
    cases = {case.id: (place, case) for place, case in enumerate(job.plan.cases)}
    reported = {case: evidence for case, evidence in reported.items() if case in cases}
    new = [
        StoredLaunch(
            uid=launch.id,
            job=job,
            worker_id=job.worker_id,
            testbed_id=job.testbed_id,
            case=case,
            segment=job.segment,
            samples=launch.model_dump(mode="json"),
        )
        for case, evidence in reported.items()
        for launch in evidence.launches
    ]
    StoredLaunch.objects.bulk_create(new, ignore_conflicts=True)
    pooled, case_count = known_evidence(job, job.segment), family_size(job)
    for name, evidence in reported.items():
        place, case = cases[name]
        whole = evidence.model_copy(update={"launches": pooled[name].launches})
        outcome = assess(case, whole, case_count, has_base=has_base(job))
        fields = {
            "place": place,
            "failures": [failure.model_dump(mode="json") for failure in evidence.failures],
            "skipped": evidence.skipped,
            "judged": outcome.model_dump(mode="json"),
        }
        Result.objects.update_or_create(job=job, case=name, defaults=fields)


def judge_again(job: Job) -> None:
    known, cases = known_evidence(job, job.segment), {case.id: case for case in job.plan.cases}
    case_count = family_size(job)
    for result in job.results.filter(case__in=cases):
        case = cases[result.case]
        outcome = assess(case, known[case.id], case_count, has_base=has_base(job))
        result.judged = outcome.model_dump(mode="json")
        result.save(update_fields=["judged"])


def set_aside(job: Job, why: str) -> None:
    """Move a job's evidence to an ended copy of it, before it goes on with another source."""
    if job.results.exists():
        ended = Job.objects.get(pk=job.pk)
        ended.pk, ended.state, ended.activity, ended.lease = None, State.CANCELLED, why, ""
        ended.earlier_seconds = ended.attempt_seconds = 0
        ended.save()
        job.results.update(job=ended)
        job.launches.update(job=ended)


def failed_builds(run: Run) -> list[Failure]:
    """The run's build failures, one a side, so that its next suite does not try them again."""
    results = Result.objects.filter(job__run=run, job__void=None, place=0)
    failures = (each for result in results.only("failures") for each in result.failed_builds)
    return list({each.side: each for each in failures}.values())


def cheapest_open_launch(job: Job) -> tuple[int, float]:
    """How many of the job's cases want another launch, and the seconds of the cheapest."""
    known, case_count = known_evidence(job, job.segment), family_size(job)
    costs = [
        launches[-1].wall_seconds if (launches := known[case.id].launches) else 0.0
        for case in job.plan.cases
        if needs_launch(case, known[case.id], case_count, has_base=has_base(job))
    ]
    return len(costs), min(costs, default=0.0)
