"""What the scheduler does, and how often. Any task may run twice, or on several hosts."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db.models import Q
from django.utils import timezone

from dashboard.forges.github.events import forget_old_events, handle_events
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.reports.weekly import send_due_report
from dashboard.services.alerts.bisecting import advance_bisections, bisect_new_alerts
from dashboard.services.alerts.checking import check_project
from dashboard.services.alerts.notices import send_due_notices
from dashboard.services.alerts.rules import projects_with_new_rules
from dashboard.services.alerts.watching import watch
from dashboard.services.broker import tidy_local_broker
from dashboard.services.previews.store import expire
from dashboard.services.queue.retention import forget_old_logs
from dashboard.services.queue.schedules import queue_scheduled_runs
from dashboard.services.queue.sweeper import sweep
from dashboard.services.uploads.previewing import forget_held_files
from dashboard.services.uploads.voiding import finish_recounts
from dashboard.storage.projects.models import Project, Refresh
from dashboard.storage.results.models import Series

ProjectTask = Callable[[Project], None]


def due_project_tasks() -> Iterator[tuple[ProjectTask, Project]]:
    """The tasks that wait on a project's remote or forge, and so need their own threads."""
    now = timezone.now()
    for project in Project.active().filter(next_poll_at__lte=now):
        yield _poll_if_due, project
    due = Refresh.objects.filter(Q(due_at__lte=now) | Q(routine_at__lte=now))
    for project in Project.objects.filter(pk__in=due.values("project")):
        yield refresh_due, project


def _poll_if_due(project: Project) -> None:
    later = timezone.now() + timedelta(seconds=project.config.poll_seconds)
    due = Project.objects.filter(pk=project.pk, next_poll_at=project.next_poll_at)
    if due.update(next_poll_at=later):
        poll(project)


def sweep_queue() -> None:
    sweep()
    tidy_local_broker()


def follow_schedules() -> None:
    for project in Project.active():
        queue_scheduled_runs(project)


def check_history() -> None:
    unchecked = Series.objects.exclude(unchecked_from=None).values("project")
    for project in Project.objects.filter(pk__in=unchecked) | projects_with_new_rules():
        check_project(project)
        bisect_new_alerts(project)


def notify() -> None:
    for project in Project.active():
        watch(project)
        send_due_report(project, timezone.now())
    send_due_notices()


def expire_old_things() -> None:
    expire()
    forget_old_events()
    forget_old_logs()
    forget_held_files()
    call_command("clearsessions")


SECONDS_BETWEEN: dict[Callable[[], None], float] = {
    handle_events: 0.5,
    check_history: 0.25,
    advance_bisections: 1,
    finish_recounts: 1,
    sweep_queue: settings.PACELINE_LEASE_SECONDS / 4,
    follow_schedules: 15,
    notify: 15,
    expire_old_things: 3600,
}
