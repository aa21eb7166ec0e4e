"""Gives a worker the best job that it can do."""

import secrets
from collections.abc import Iterator

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmarks.config.plans import known_cases, plan_suite
from benchmarks.messages import ANY_POOL, DocsRequest, JobRequest, MeasureRequest
from benchmarks.records import evidence
from benchmarks.records.budget import Budget, share_of
from dashboard.services.queue.leases import lease_time
from dashboard.services.queue.lifecycle import budget_seconds, update_run
from dashboard.services.queue.sharing import ProjectTurns
from dashboard.services.queue.verdicts import announce_change
from dashboard.services.results.calibration import with_calibrated_noise, with_planted_slowdowns
from dashboard.services.results.store import failed_builds, family_size, known_evidence, set_aside
from dashboard.storage.previews.models import DocsBuild
from dashboard.storage.runs.models import Job, Run, State, Testbed, Worker

_FIRST_READ = 4
_WHEN_SAME_CODE: dict[str, evidence.WhenSameCode] = {
    Run.Kind.PULL_REQUEST: "stop",
    Run.Kind.BRANCH: "measure head",  # its history needs a point
}
_DECIDING = (
    "turn_at", "run__pool", "run__priority", "run__trusted", "run__only_testbed",
    "run__only_case", "run__project", "run__configuration",
)  # fmt: skip


def waiting_jobs(pool: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(state=State.QUEUED, not_before__lte=timezone.now())
    jobs = jobs if pool == ANY_POOL else jobs.filter(run__pool=pool)
    return jobs.order_by("turn_at", "pk")


def may_take(worker: Worker, hardware: evidence.Hardware, run: Run) -> bool:
    pool = run.config.pools[run.pool]
    serving = hardware.serving(pool.device)
    if worker.paused or serving is None or not (run.trusted or worker.takes_forks):
        return False
    as_served = pool.model_copy(update={"device": serving.device})
    if run.only_case and run.only_case not in known_cases(run.config, [as_served]):
        return False  # the case is of another profile
    return run.only_testbed_id is None or run.only_testbed_id == Testbed.of(serving).pk


def jobs_for(worker: Worker, hardware: evidence.Hardware, turns: ProjectTurns) -> Iterator[Job]:
    """The jobs that a worker may take, best first. Read lazily, as the first usually suffices."""
    waiting = waiting_jobs(worker.pool).select_related("run__configuration").only(*_DECIDING)
    for jobs in turns.split(waiting if worker.takes_forks else waiting.filter(run__trusted=True)):
        later, size = jobs, _FIRST_READ
        while not worker.paused and (read := list(later[:size])):
            yield from (job for job in read if may_take(worker, hardware, job.run))
            at, last, size = read[-1].turn_at, read[-1].pk, 4 * size
            later = jobs.filter(Q(turn_at__gt=at) | Q(turn_at=at, pk__gt=last))


def claim_job(worker: Worker, hardware: evidence.Hardware) -> JobRequest | None:
    """Lease the best job to a worker. Locked runs are skipped unless nothing else is left."""
    turns = ProjectTurns(worker.pool)
    for patient in (False, True):
        for candidate in jobs_for(worker, hardware, turns):
            if request := _take(candidate, worker, hardware, patient=patient):
                turns.note_claim(candidate.run.project_id)
                return request
    return None


@transaction.atomic
def _take(
    candidate: Job, worker: Worker, hardware: evidence.Hardware, *, patient: bool
) -> JobRequest | None:
    runs = Run.objects.select_for_update(no_key=True, skip_locked=not patient)
    if not (run := runs.filter(pk=candidate.run_id).first()):
        return None
    # The grace after an outage delays a job without its run's lock.
    job = run.jobs.select_for_update(no_key=True).filter(pk=candidate.pk).first()
    if job is None or job.state != State.QUEUED or job.not_before > timezone.now():
        return None
    run.configuration = candidate.run.configuration
    serving = hardware.serving(run.config.pools[run.pool].device)
    assert serving
    testbed, driver = Testbed.of(serving), hardware.driver
    if run.kind == Run.Kind.DOCS:
        _lease(run, job, worker)
        return _docs_request(run, job)
    if job.testbed_id not in (None, testbed.pk):
        if job.extended:  # other hardware cannot add to its evidence
            job.state = State.DONE
            job.save()
            update_run(run)
            return None
        set_aside(job, "other hardware took it over")
        job.segment = ""
    device = testbed.hardware.device
    plan = plan_suite(run.config, job.suite, run.pool, device, run.configuration.suite_files)
    if run.kind == Run.Kind.CALIBRATION:
        plan = with_planted_slowdowns(plan)
    if run.only_case:
        plan.cases = [case for case in plan.cases if case.id == run.only_case]
    if run.kind != Run.Kind.CALIBRATION:
        plan = with_calibrated_noise(plan, run, testbed, timezone.now())
    budget = _budget_share(run, job)
    job.budget_seconds = budget.seconds
    job.earlier_seconds, job.attempt_seconds = job.spent_seconds, 0
    job.earlier_phases, job.attempt_phases = job.phases, {}
    job.planned = plan.model_dump(mode="json")
    job.testbed, job.driver = testbed, driver if device != "cpu" else ""
    _lease(run, job, worker)
    return _measure_request(run, job, budget)


def _lease(run: Run, job: Job, worker: Worker) -> None:
    job.state, job.activity, job.worker = State.RUNNING, "starting", worker
    job.lease, job.started_at = secrets.token_hex(16), timezone.now()
    job.lease_expires_at = timezone.now() + lease_time()
    job.save()
    if run.awaited_builds:  # its wait is over, so the worker looks for itself
        run.awaited_builds = []
        run.save(update_fields=["awaited_builds"])
    if run.state != State.RUNNING and not run.waiting_since:  # a look for a build is no news
        run.state = State.RUNNING
        run.save(update_fields=["state"])
        announce_change(run)


def _budget_share(run: Run, job: Job) -> Budget:
    """A job's share of the run's remaining budget, including what earlier jobs did not use."""
    jobs = list(run.jobs.all())
    taken = sum(
        each.earlier_seconds + max(each.attempt_seconds, each.budget_seconds)
        if each.state == State.RUNNING
        else each.spent_seconds
        for each in jobs
    )
    waiting = sum(each.open_cases for each in jobs if each.state == State.QUEUED)
    return share_of(budget_seconds(run, jobs) - taken, job.open_cases, waiting)


def _common_fields(run: Run, job: Job) -> JobRequest:
    config, pull = run.config, run.pull_request
    head_scope = None if run.trusted else f"pull request {run.pull_request_id}"
    return JobRequest(
        job=job.pk,
        lease=job.lease,
        lease_seconds=settings.PACELINE_LEASE_SECONDS,
        project=config.name,
        repository=config.repository,
        refs=[f"refs/heads/{config.default_branch}", *([pull.ref] if pull else [])],
        pull_request=pull.key if pull else "",
        head=run.head,
        base=run.base or None,
        head_scope="calibration" if run.kind == Run.Kind.CALIBRATION else head_scope,
        subject=config.subject,
        trusted=run.trusted,
        environment=config.pools[run.pool].environment,
        mounts=config.pools[run.pool].mounts,
    )


def _docs_request(run: Run, job: Job) -> DocsRequest:
    request = DocsRequest(**dict(_common_fields(run, job)), command=run.config.docs.command or "")
    if DocsBuild.objects.filter(project=run.project_id, commit=run.base).exists():
        request.base = None
    return request


def _measure_request(run: Run, job: Job, budget: Budget) -> MeasureRequest:
    config, calibrating = run.config, run.kind == Run.Kind.CALIBRATION
    explained = job.results.filter(explained__isnull=False).values_list("case", flat=True)
    asked_before = run.jobs.filter(suite=job.suite, pk__lt=job.pk, state=State.DONE)
    is_rerun = run.is_rerun or asked_before.exists()
    return MeasureRequest(
        **dict(_common_fields(run, job)),
        separate_builds=calibrating,
        reference=None if calibrating or run.only_case else config.reference,
        plan=job.plan,
        family=family_size(job),
        budget=budget,
        timeout_seconds=config.timeout_seconds,
        known=known_evidence(job),
        failed_builds=failed_builds(run),
        explained=[run.only_case] if run.only_case else list(explained),
        rerun=is_rerun and not job.launches.exists(),
        when_same_code="measure" if is_rerun else _WHEN_SAME_CODE.get(run.kind, "measure"),
    )
