"""Queues the suites and the further references whose schedule has come due."""

from django.db import transaction
from django.utils import timezone

from benchmarks.config.fields import last_due
from benchmarks.config.schema import ScheduledReference
from benchmarks.config.triggers import suites_in
from dashboard.services.queue.pairing import nearest_built
from dashboard.services.queue.scheduling import queue_run
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, JobTrigger, Run, State


def is_due(project: Project, key: str, schedule: str) -> bool:
    """Whether a schedule has come due since it was last asked. It is True once for each time.

    A new schedule waits for its next time, and times that were missed count as one.
    """
    due = last_due(schedule, now := timezone.now())
    mark, _ = project.schedule_marks.get_or_create(key=key, defaults={"at": now})
    return mark.at < due and bool(
        project.schedule_marks.filter(pk=mark.pk, at=mark.at).update(at=now)
    )


def queue_scheduled_runs(project: Project) -> None:
    config = project.measuring.config
    if not project.tip or not (
        config.references or any(s.schedule for s in config.suites.values())
    ):
        return
    with transaction.atomic():
        project = Project.locked(project.pk)
        for name, suite in project.measuring.config.suites.items():
            if suite.schedule and is_due(project, f"suite {name}", suite.schedule):
                _queue_suite(project, name)
        for label, each in project.config.all_references.items():
            if isinstance(each, ScheduledReference) and is_due(
                project, f"reference {label}", each.schedule
            ):
                _queue_reference(project, label)


def _queue_suite(project: Project, suite: str) -> None:
    """Compare the tip with the commit that the suite last measured, unless that is the tip."""
    head = nearest_built(project, project.tip) or project.tip
    for pool in project.config.measuring_pools:
        runs = project.runs.filter(kind=Run.Kind.BRANCH, branch="", pool=pool, jobs__suite=suite)
        # A run on request compares a commit only with its parent, and so leaves a gap before it.
        whole = runs.filter(jobs__suite=suite, jobs__state=State.DONE, jobs__void=None)
        done = whole.exclude(trigger=JobTrigger.REQUEST).values("head")
        last = project.commits_on().filter(sha__in=done).order_by("at").last()
        is_waiting = runs.filter(state__in=UNFINISHED, trigger=JobTrigger.SCHEDULE).exists()
        is_measured = is_waiting or (last and last.sha == head)
        if suite in suites_in(project.measuring.config, pool) and not is_measured:
            queue_run(
                project,
                pool,
                kind=Run.Kind.BRANCH,
                priority=Run.Priority.BRANCH,
                trigger=JobTrigger.SCHEDULE,
                head=head,
                base=last.sha if last else "",
                required_suites=[suite],
                configuration=project.measuring,
            )


def _queue_reference(project: Project, label: str) -> None:
    head = nearest_built(project, project.tip) or project.tip
    for pool in project.config.measuring_pools:
        same = {"kind": Run.Kind.REFERENCE, "reference": label}
        is_waiting = project.runs.filter(pool=pool, state__in=UNFINISHED, **same).exists()
        if suites_in(project.measuring.config, pool) and not is_waiting:
            queue_run(project, pool, priority=Run.Priority.BRANCH, head=head, **same)
