"""The server's own Celery tasks. They carry only ids, and may run twice."""

from datetime import timedelta

from django.utils import timezone

from dashboard.broker import app, tidy_local_broker
from dashboard.forges.plain_git import poll
from dashboard.projects.models import Project
from dashboard.runs.sweeper import sweep

_SWEEP_SECONDS = 15
_POLL_CHECK_SECONDS = 3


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


app.conf.beat_schedule = {
    task.name: {"task": task.name, "schedule": seconds}
    for task, seconds in ((sweep_queue, _SWEEP_SECONDS), (poll_due, _POLL_CHECK_SECONDS))
}
