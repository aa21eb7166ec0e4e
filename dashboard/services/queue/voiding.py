"""Takes samples out of the verdicts and the history, or lets them count again."""

import contextlib
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from dashboard.services.errors import Declined
from dashboard.services.queue import scheduling
from dashboard.services.queue.lifecycle import update_run
from dashboard.services.queue.pulls import present_runs
from dashboard.services.results.points import record_points
from dashboard.services.results.store import judge_again
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import StoredLaunch
from dashboard.storage.runs.models import NOT_MEASURED, Job, Run, State, Void, Worker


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
    return _apply(void, Q(worker=worker, created_at__range=span), jobs & Q(state=State.DONE))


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
        if (
            run.verdict == NOT_MEASURED
            and pull
            and pull.state == "open"
            and run in present_runs(pull)
        ):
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
    runs = [Run.locked(number) for number in numbers]
    for run in runs:
        run.project = project
        for job in run.jobs.exclude(planned=None):
            judge_again(job)
            record_points(job)
        if run.state in (State.DONE, State.RUNNING):
            run.calibrations.all().delete()
            update_run(run)
        scheduling.follow_earlier_verdict(run)
    return runs
