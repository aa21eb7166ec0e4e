"""Works off a project's due refreshes, one at a time."""

import contextlib
import logging
from datetime import timedelta

from django.utils import timezone
from filelock import FileLock, Timeout

from benchmarks.git import GitError
from dashboard.forges.interface import ForgeError
from dashboard.forges.registry import forge_of
from dashboard.services.git.mirror import mirror_path
from dashboard.services.queue.leases import lease_time
from dashboard.storage.projects.models import EventCounter, Project, Refresh

log = logging.getLogger(__name__)
_LONGEST_RETRY = timedelta(minutes=15)
_MOST_IN_ONE_GO = 50


def refresh_due(project: Project) -> None:
    """Run the due refreshes, unless another process is. A mark set during a refresh is kept."""
    if project.synthetic:
        project.refreshes.update(due_at=None)
    lock = FileLock(mirror_path(project).with_suffix(".refresh"), timeout=0)
    with contextlib.suppress(Timeout), lock:
        due = project.refreshes.filter(due_at__lte=timezone.now()).order_by("due_at")
        for item in due[:_MOST_IN_ONE_GO]:
            project.refresh_from_db()
            _refresh(project, item)


def _refresh(project: Project, item: Refresh) -> None:
    after_a_crash, first_retry = 2 * lease_time(), lease_time() / 4
    row, taken = Refresh.objects.filter(pk=item.pk), timezone.now() + after_a_crash
    row.update(due_at=taken)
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
    row.filter(due_at=taken).update(due_at=None if later is None else timezone.now() + later)
