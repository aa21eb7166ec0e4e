"""Gives a worker the best job that it can do."""

import secrets
from collections.abc import Iterator

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmarks.config.plans import known_cases, plan_suite
from benchmarks.messages import ANY_POOL, REVISION, JobRequest
from benchmarks.records import evidence
from benchmarks.records.budget import Budget, share_of
from dashboard.services.queue.case_context import with_context
from dashboard.services.queue.leases import lease_time
from dashboard.services.queue.lifecycle import budget_seconds, update_run
from dashboard.services.queue.requests import docs_request, measure_request, needs_present_worker
from dashboard.services.queue.sharing import ProjectTurns
from dashboard.services.queue.usage import note_claim
from dashboard.services.queue.verdicts import announce_change
from dashboard.services.results.calibration import with_calibrated_noise, with_planted_slowdowns
from dashboard.services.results.store import set_aside
from dashboard.storage.runs.models import Job, Run, State, Testbed, Worker

_FIRST_READ = 4
_DECIDING = (
    "turn_at", "suite", "run__pool", "run__priority", "run__trusted", "run__only_testbed",
    "run__only_case", "run__project", "run__configuration", "run__paired", "run__head",
    "run__base",
)  # fmt: skip


def waiting_jobs(pool: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(state=State.QUEUED, not_before__lte=timezone.now())
    jobs = jobs if pool == ANY_POOL else jobs.filter(run__pool=pool)
    return jobs.order_by("turn_at", "pk")


def may_take(worker: Worker, hardware: evidence.Hardware, run: Run, suite: str = "") -> bool:
    pool = run.config.pools[run.pool]
    serving = hardware.serving(pool.device)
    if worker.paused or serving is None or not (run.trusted or worker.takes_forks):
        return False
    if worker.revision < REVISION and needs_present_worker(run, suite):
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
            yield from (job for job in read if may_take(worker, hardware, job.run, job.suite))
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
        return docs_request(run, job)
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
        plan = with_context(plan, run, testbed.pk)
    budget = _budget_share(run, job)
    job.budget_seconds = budget.seconds
    job.earlier_seconds, job.attempt_seconds = job.spent_seconds, 0
    job.earlier_phases, job.attempt_phases = job.phases, {}
    job.planned = plan.model_dump(mode="json")
    job.testbed, job.driver = testbed, driver if device != "cpu" else ""
    _lease(run, job, worker)
    return measure_request(run, job, budget)


def _lease(run: Run, job: Job, worker: Worker) -> None:
    job.state, job.activity, job.worker = State.RUNNING, "starting", worker
    job.lease, job.started_at = secrets.token_hex(16), timezone.now()
    job.lease_expires_at = timezone.now() + lease_time()
    job.save()
    note_claim(run, job)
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
    waiting = sum(each.weight for each in jobs if each.state == State.QUEUED)
    return share_of(budget_seconds(run, jobs) - taken, job.weight, waiting)
