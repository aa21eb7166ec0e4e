"""The server's own Celery tasks. They carry only ids, and may run twice."""

from datetime import timedelta

from django.utils import timezone

from dashboard.broker import HANDLE_EVENTS_TASK, app, tidy_local_broker
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.github.events import forget_old_events, handle_events
from dashboard.previews.store import expire
from dashboard.projects.models import Project, Refresh
from dashboard.runs.sweeper import sweep


@app.task(name="paceline.sweep")
def sweep_queue() -> None:
    sweep()
    tidy_local_broker()


@app.task(name="paceline.poll_due")
def poll_due() -> None:
    now = timezone.now()
    for project in Project.objects.filter(next_poll_at__lte=now).select_related("configuration"):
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


@app.task(name="paceline.expire")
def expire_old_things() -> None:
    expire()
    forget_old_events()


_SECONDS_BETWEEN = {
    sweep_queue.name: 15,
    poll_due.name: 3,
    handle_events_and_marks.name: 3,
    expire_old_things.name: 3600,
}
app.conf.beat_schedule = {
    name: {"task": name, "schedule": seconds} for name, seconds in _SECONDS_BETWEEN.items()
}
