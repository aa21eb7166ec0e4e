"""Gives a worker the best job that it can do."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from benchmarks import evidence
from benchmarks.config.plans import count_run_cases, plan_suite
from benchmarks.measuring.budget import Budget, share_of
from benchmarks.messages import ANY_POOL, LEASE_SECONDS, DocsOrder, Errand, Order
from dashboard.previews.models import DocsBuild
from dashboard.projects.models import Refresh
from dashboard.results.calibration import with_planted_slowdowns
from dashboard.results.store import failed_builds, known_evidence
from dashboard.runs.lifecycle import settle
from dashboard.runs.models import Job, Run, State, Testbed, Worker


def waiting_jobs(pool: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(state=State.QUEUED, not_before__lte=timezone.now())
    jobs = jobs if pool == ANY_POOL else jobs.filter(run__pool=pool)
    return jobs.select_related("run__configuration").order_by("run__priority", "run_id", "pk")


def testbed_for(run: Run, hardware: evidence.Testbed) -> Testbed | None:
    """The testbed that this machine would be for the run, if it may take it."""
    serving = hardware.serving(run.config.pools[run.pool].device)
    testbed = Testbed.of(serving) if serving else None
    return testbed if testbed and run.only_testbed_id in (None, testbed.pk) else None


def claim_job(worker: Worker, hardware: evidence.Testbed) -> Errand | None:
    for candidate in waiting_jobs(worker.pool):
        testbed = testbed_for(candidate.run, hardware)
        if testbed and (order := _take(candidate, worker, testbed, hardware.driver)):
            return order
    return None


@transaction.atomic
def _take(candidate: Job, worker: Worker, testbed: Testbed, driver: str) -> Errand | None:
    run = Run.locked(candidate.run_id)
    job = run.jobs.filter(pk=candidate.pk, state=State.QUEUED).first()
    if job is None:
        return None
    if run.kind == Run.Kind.DOCS:
        _lease(run, job, worker)
        return _docs_order(run, job)
    if job.testbed_id != testbed.pk:
        if job.extended:  # other hardware cannot add to its evidence
            job.state = State.DONE
            job.save()
            settle(run)
            return None
        job.results.all().delete()
    device = testbed.hardware.device
    plan = plan_suite(run.config, job.suite, run.pool, device, run.configuration.suite_files)
    if run.kind == Run.Kind.CALIBRATION:
        plan = with_planted_slowdowns(plan)
    budget = _budget_share(run, job)
    job.budget_seconds = budget.seconds
    job.earlier_seconds, job.attempt_seconds = job.spent_seconds, 0
    job.earlier_phases, job.attempt_phases = job.phases, {}
    job.planned = plan.model_dump(mode="json")
    job.testbed, job.driver = testbed, driver if device == "cuda" else ""
    _lease(run, job, worker)
    return _order(run, job, budget)


def _lease(run: Run, job: Job, worker: Worker) -> None:
    job.state, job.activity, job.worker = State.RUNNING, "starting", worker
    job.lease = secrets.token_hex(16)
    job.lease_expires_at = timezone.now() + timedelta(seconds=LEASE_SECONDS)
    job.save()
    if run.state != State.RUNNING:
        run.state = State.RUNNING
        run.save(update_fields=["state"])
        Refresh.mark_on_commit(run.pull_request)


def _budget_share(run: Run, job: Job) -> Budget:
    """What earlier jobs did not need goes to the later ones."""
    jobs = list(run.jobs.all())
    taken = sum(
        each.earlier_seconds + max(each.attempt_seconds, each.budget_seconds)
        if each.state == State.RUNNING
        else each.spent_seconds
        for each in jobs
    )
    waiting = sum(each.open_cases for each in jobs if each.state == State.QUEUED)
    return share_of(run.config.budget_minutes * 60 - taken, job.open_cases, waiting)


def _errand(run: Run, job: Job) -> Errand:
    config, pull = run.config, run.pull_request
    head_scope = None if run.trusted else f"pull request {run.pull_request_id}"
    return Errand(
        job=job.pk,
        lease=job.lease,
        project=config.name,
        repository=config.repository,
        refs=[f"refs/heads/{config.default_branch}", *([pull.ref] if pull else [])],
        pull_request=pull.key if pull else "",
        head=run.head,
        base=run.base or None,
        head_scope="calibration" if run.kind == Run.Kind.CALIBRATION else head_scope,
        subject=config.subject,
    )


def _docs_order(run: Run, job: Job) -> DocsOrder:
    order = DocsOrder(**dict(_errand(run, job)), command=run.config.docs.command or "")
    if DocsBuild.objects.filter(project=run.project_id, commit=run.base).exists():
        order.base = None
    return order


def _order(run: Run, job: Job, budget: Budget) -> Order:
    config, calibrating = run.config, run.kind == Run.Kind.CALIBRATION
    return Order(
        **dict(_errand(run, job)),
        separate_builds=calibrating,
        reference=None if calibrating else config.reference,
        plan=job.plan,
        family=count_run_cases(config),
        budget=budget,
        timeout_seconds=config.timeout_seconds,
        known=known_evidence(job),
        failed_builds=failed_builds(run),
        rerun=run.is_rerun and not job.launches.exists(),
    )
