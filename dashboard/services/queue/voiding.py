"""Takes samples out of the verdicts and the history, or lets them count again."""

import contextlib
from datetime import datetime

from django.db import transaction
from django.db.models import F, Q

from dashboard.services.errors import Declined
from dashboard.services.queue import scheduling
from dashboard.services.queue.lifecycle import update_run
from dashboard.services.queue.verdicts import announce_change, present_runs
from dashboard.services.results.calibration import with_calibrated_noise
from dashboard.services.results.points import record_points
from dashboard.services.results.standing import evidence_of
from dashboard.services.results.store import judge_again
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.results.models import StoredLaunch
from dashboard.storage.runs.models import UNFINISHED, Job, Run, Void, Worker


@transaction.atomic
def void_run(run: Run, actor: str, reason: str) -> Void | None:
    """Void a run's samples. Returns None if there was nothing left to void."""
    project = Project.locked(run.project_id)
    scheduling.cancel([run], f"{actor} voided it", by_hand=True)
    void = Void(project=project, what=f"Run {run.pk}", actor=actor, reason=reason)
    return _apply(void, Q(job__run=run), Q(run=run))


@transaction.atomic
def void_worker(
    project: Project, worker: Worker, span: tuple[datetime, datetime], actor: str, reason: str
) -> Void | None:
    what = f"Worker {worker}, {span[0]:%Y-%m-%d %H:%M} to {span[1]:%Y-%m-%d %H:%M} UTC"
    void = Void(project=Project.locked(project.pk), what=what, actor=actor, reason=reason)
    # A crash leaves no launch, so the jobs of that time lose their failures too.
    jobs = Q(worker=worker, started_at__lte=span[1], lease_expires_at__gte=span[0])
    return _apply(void, Q(worker=worker, created_at__range=span), jobs & ~Q(state__in=UNFINISHED))


@transaction.atomic
def restore(void: Void) -> None:
    project = Project.locked(void.project_id)
    runs = _touched(void)
    void.delete()
    _recompute(project, runs)


def _apply(void: Void, launches: Q, jobs: Q) -> Void | None:
    void.save()
    voided = StoredLaunch.objects.filter(launches, job__run__project=void.project, void=None)
    failing = Job.objects.filter(jobs, run__project=void.project, void=None)
    if not voided.update(void=void) + failing.update(void=void):
        void.delete()
        return None
    for run in _recompute(void.project, _touched(void)):
        pull = run.pull_request
        is_present = pull and not run.unfinished and run in present_runs(pull)
        if is_present and not evidence_of(run).is_whole:
            with contextlib.suppress(Declined):
                scheduling.rerun(run, None)
    return void


def _touched(void: Void) -> list[int]:
    """The ids of the runs that a void affects: all on the same heads, as they pool launches."""
    heads = {*void.launches.values_list("job__run__head", flat=True)}
    heads |= {*void.jobs.values_list("run__head", flat=True)}
    runs = void.project.runs.filter(head__in=heads).exclude(kind=Run.Kind.DOCS)
    return list(runs.order_by("pk").values_list("pk", flat=True))


def _recompute(project: Project, numbers: list[int]) -> list[Run]:
    """Judge these runs again, and then those that a calibration among them told the noise."""
    runs = [_judge_again(project, number) for number in numbers]
    for run in runs:
        for number in _informed_by(run) if run.kind == Run.Kind.CALIBRATION else []:
            _judge_again(project, number)
    return runs


def _informed_by(calibration: Run) -> list[int]:
    """The runs since a calibration, in its pool, whose verdicts still have an effect."""
    is_present = Q(pull_request__state=PullRequest.State.OPEN, head=F("pull_request__head"))
    runs = calibration.project.runs.filter(
        Q(pull_request=None) | is_present,
        pool=calibration.pool,
        jobs__started_at__gte=calibration.created_at,
    )
    runs = runs.exclude(kind__in=[Run.Kind.CALIBRATION, Run.Kind.DOCS])
    return list(runs.order_by("pk").values_list("pk", flat=True).distinct())


def _judge_again(project: Project, number: int) -> Run:
    run = Run.locked(number)
    run.project = project
    for job in run.jobs.exclude(planned=None).filter(carried_over=False):
        if run.kind != Run.Kind.CALIBRATION and job.testbed and job.started_at:
            plan = with_calibrated_noise(job.plan, run, job.testbed, job.started_at)
            job.planned = plan.model_dump(mode="json")
            job.save(update_fields=["planned"])
        judge_again(job)
        record_points(job)
    run.calibrations.all().delete()
    update_run(run)
    announce_change(run)  # its cases may have changed, even if its verdict has not
    return run
