"""The server's own Celery tasks. They carry only ids, and may run twice."""

from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from dashboard.forges.github.events import forget_old_events, handle_events
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.alerts.bisecting import advance_bisections, bisect_new_alerts
from dashboard.services.alerts.checking import check_project
from dashboard.services.alerts.notices import send_due_notices
from dashboard.services.alerts.watching import watch
from dashboard.services.broker import CHECK_HISTORY_TASK, HANDLE_EVENTS_TASK, app, tidy_local_broker
from dashboard.services.previews.store import expire
from dashboard.services.queue.retention import forget_old_logs
from dashboard.services.queue.sweeper import sweep
from dashboard.storage.projects.models import Project, Refresh
from dashboard.storage.results.models import Series


@app.task(name="paceline.sweep")
def sweep_queue() -> None:
    sweep()
    tidy_local_broker()


@app.task(name="paceline.poll_due")
def poll_due() -> None:
    now = timezone.now()
    for project in Project.objects.filter(next_poll_at__lte=now, synthetic=False):
        later = now + timedelta(seconds=project.config.poll_seconds)
        due = Project.objects.filter(pk=project.pk, next_poll_at=project.next_poll_at)
        if due.update(next_poll_at=later):
            poll_project.delay(project.pk)


@app.task(name="paceline.poll")
def poll_project(project_id: int) -> None:
    if project := Project.objects.filter(pk=project_id).first():
        poll(project)


@app.task(name=HANDLE_EVENTS_TASK)
def handle_events_and_marks() -> None:
    handle_events()
    due = Refresh.objects.filter(due_at__lte=timezone.now())
    for project_id in set(due.values_list("project", flat=True)):
        refresh_project.delay(project_id)


@app.task(name="paceline.refresh")
def refresh_project(project_id: int) -> None:
    if project := Project.objects.filter(pk=project_id).first():
        refresh_due(project)


@app.task(name=CHECK_HISTORY_TASK)
def check_history() -> None:
    unchecked = Series.objects.exclude(unchecked_from=None).values("project")
    for project in Project.objects.filter(pk__in=unchecked):
        check_project(project)
        bisect_new_alerts(project)
    advance_bisections()


@app.task(name="paceline.notify")
def notify() -> None:
    for project in Project.objects.filter(synthetic=False):
        watch(project)
    send_due_notices()


@app.task(name="paceline.expire")
def expire_old_things() -> None:
    expire()
    forget_old_events()
    forget_old_logs()
    call_command("clearsessions")


_SECONDS_BETWEEN = {
    sweep_queue.name: settings.PACELINE_LEASE_SECONDS / 4,
    poll_due.name: 3,
    handle_events_and_marks.name: 3,
    check_history.name: 3,
    notify.name: 15,
    expire_old_things.name: 3600,
}
app.conf.beat_schedule = {
    # They expire, or a scheduler that fell behind would work off hours of them.
    name: {"task": name, "schedule": seconds, "options": {"expires": max(60, seconds)}}
    for name, seconds in _SECONDS_BETWEEN.items()
}
