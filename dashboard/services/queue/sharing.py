"""Shares a pool's workers among projects, so that a busy or stalled one cannot hold them all."""

from datetime import timedelta

from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from benchmarks.home import stall_seconds
from benchmarks.messages import ANY_POOL, Report
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Job, Run, State

_PAUSE_IN_STALLS = 5


class ProjectTurns:
    """ProjectTurns decides, for one claim, in which order the projects are served."""

    def __init__(self, pool: str) -> None:
        self._pool = pool
        rows = Project.active().values_list("pk", "served_at", "jobs_paused_until")
        self._served_at = {project: at.timestamp() if at else 0 for project, at, _ in rows}
        self._paused_until = {project: until for project, _, until in rows if until}
        self._is_contended = False

    def split(self, jobs: QuerySet[Job]) -> list[QuerySet[Job]]:
        """The waiting jobs of each project. The one with the fewest running jobs comes first."""
        if paused := [each for each, until in self._paused_until.items() if until > timezone.now()]:
            jobs = jobs.exclude(run__project__in=paused)
        if len(self._served_at) < 2:
            return [jobs]
        best = dict(jobs.order_by().values_list("run__project").annotate(Min("run__priority")))
        self._is_contended = len(best) > 1
        running = Job.objects.filter(state=State.RUNNING).order_by()
        running = running if self._pool == ANY_POOL else running.filter(run__pool=self._pool)
        counts = dict(running.values_list("run__project").annotate(Count("pk")))

        def turn(project: int) -> tuple[bool, int, float, int]:
            is_idle = best[project] == Run.Priority.IDLE
            return is_idle, counts.get(project, 0), self._served_at.get(project, 0), best[project]

        return [jobs.filter(run__project=project) for project in sorted(best, key=turn)]

    def note_claim(self, project: int) -> None:
        row = Project.objects.filter(pk=project)
        if project in self._paused_until:  # this job finds out whether the stall is over
            row.update(jobs_paused_until=timezone.now() + _pause())
        if self._is_contended:
            row.update(served_at=timezone.now())


def note_remote(project: int, report: Report) -> None:
    """Pause a project's jobs when a worker's download stalls, until one gets through."""
    row = Project.objects.filter(pk=project)
    if report.remote_stalled:
        row.update(worker_stall=report.activity[:500], jobs_paused_until=timezone.now() + _pause())
    elif report.evidence or report.state in ("done", "waiting"):
        row.exclude(jobs_paused_until=None).update(worker_stall="", jobs_paused_until=None)


def _pause() -> timedelta:
    return timedelta(seconds=_PAUSE_IN_STALLS * stall_seconds())
