"""Works off a project's due refreshes, one at a time, and the urgent ones first."""

import logging
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.bot import has_label
from benchmarks.git import GitError
from dashboard.forges.interface import ForgeError
from dashboard.forges.registry import forge_of
from dashboard.services.queue.leases import lease_time
from dashboard.storage.locks import exclusive
from dashboard.storage.projects.models import EventCounter, Project, Refresh

log = logging.getLogger(__name__)
_LONGEST_RETRY = timedelta(minutes=15)
_MOST_IN_ONE_GO = 50


def refresh_due(project: Project) -> None:
    """Run the due refreshes, unless another process is. A mark set during a refresh is kept."""
    if project.why_inactive:
        project.refreshes.update(due_at=None, routine_at=None)
    with exclusive(f"refresh {project.pk}") as is_ours:
        for _ in range(_MOST_IN_ONE_GO if is_ours else 0):
            project.refresh_from_db()
            if project.why_inactive or not (item := _next_due(project)):
                return
            _refresh(project, item)


def _next_due(project: Project) -> Refresh | None:
    refreshes, now = project.refreshes, timezone.now()
    urgent = refreshes.filter(due_at__lte=now).order_by("due_at").first()
    if urgent or forge_of(project).is_short_of_requests(project):
        return urgent
    return refreshes.filter(routine_at__lte=now).order_by("routine_at").first()


def _refresh(project: Project, item: Refresh) -> None:
    after_a_crash, first_retry = 2 * lease_time(), lease_time() / 4
    row, taken = Refresh.objects.filter(pk=item.pk), timezone.now() + after_a_crash
    was_urgent = item.due_at is not None and item.due_at <= timezone.now()
    row.update(due_at=taken, routine_at=None)
    failures, error = item.failures + 1, ""
    later: timedelta | None = min(first_retry * 2 ** min(item.failures, 10), _LONGEST_RETRY)
    try:
        later, failures = forge_of(project).refresh(project, item.key), 0
    except (ForgeError, GitError) as problem:
        if isinstance(problem, ForgeError) and problem.until:
            later = max(problem.until - timezone.now(), later or first_retry)
        error = str(problem)
        EventCounter.add(EventCounter.Name.FORGE, project.pk, type(problem).__name__)
    except Exception as bug:
        log.exception("the refresh of %s of %s failed", item.key, project)
        error = f"Paceline hit {type(bug).__name__}; see the scheduler's log"
    row.update(failures=failures, error=error)
    # Looking again may lead to a merge.
    labels = project.pull_requests.filter(key=item.key).values_list("labels", flat=True).first()
    is_urgent = (error and was_urgent) or has_label(labels or [], project.config.automerge.label)
    due_at = timezone.now() + later if later and is_urgent else None
    row.filter(due_at=taken).update(due_at=due_at)
    if later and not is_urgent:
        Refresh.mark_routine(project.pk, item.key, later)
