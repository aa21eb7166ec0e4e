"""Checks the broker, the scheduler, the workers and the addresses."""

from collections.abc import Iterator
from datetime import timedelta

import httpx
from django.conf import settings
from django.utils import timezone

from benchmarks.addresses import is_loopback
from benchmarks.git import without_credentials
from benchmarks.processes.folders import why_unwritable
from dashboard.forges.interface import Diagnosis
from dashboard.services.broker import app
from dashboard.services.queue.estimates import live_workers, unserved_pools
from dashboard.services.queue.sweeper import is_scheduler_on_time
from dashboard.storage.projects.models import Project
from dashboard.web.middleware import DOCS_HOST_GREETING

_LATE = timedelta(minutes=2)
_START_SCHEDULER = "run `paceline serve`, or `paceline scheduler`, on the same database"


def check_installation() -> Iterator[Diagnosis]:
    url = without_credentials(str(app.conf.broker_url))
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
        yield Diagnosis("ok", "broker", f"{url} answers")
    except Exception as error:  # each transport raises its own
        yield Diagnosis("fault", "broker", f"{url}: {error}", "start Redis, or mend REDIS_URL")
    if why := why_unwritable(settings.PACELINE_HOME):
        yield Diagnosis("fault", "disk", f"{settings.PACELINE_HOME}: {why}", "make room there")
    if is_scheduler_on_time():
        yield Diagnosis("ok", "scheduler", "on time")
    else:
        yield Diagnosis("fault", "scheduler", "silent", _START_SCHEDULER)
    site, docs = settings.PACELINE_URL, settings.PACELINE_DOCS_URL
    if _get(site + "/static/paceline.css") is None:
        yield Diagnosis(
            "fault", "web", f"{site} does not answer", "run `paceline serve`, or mend PACELINE_URL"
        )
    else:
        yield Diagnosis("ok", "web", f"{site} answers")
    if docs == site:
        yield Diagnosis("ok", "docs host", "none; previews are sandboxed on the dashboard's own")
    elif _get(docs + "/") == DOCS_HOST_GREETING:
        yield Diagnosis("ok", "docs host", f"{docs} serves previews alone")
    else:
        mend = "route that name here with its Host header; set PACELINE_DOCS_URL on the server too"
        yield Diagnosis(
            "fault", "docs host", f"{docs} does not answer as Paceline's docs host", mend
        )


def check_project(project: Project) -> Iterator[Diagnosis]:
    subject = f"{project}: repository"
    if project.next_poll_at < timezone.now() - _LATE:
        yield Diagnosis("fault", subject, "its poll is overdue", _START_SCHEDULER)
    elif project.poll_error:
        yield Diagnosis(
            "fault", subject, project.poll_error, "mend that; it is tried again at each poll"
        )
    else:
        yield Diagnosis(
            "ok" if project.polled_at else "note",
            subject,
            "read" if project.polled_at else "not read yet",
        )
    if project.worker_stall:
        mend = "check the workers' way to it; they try again every few minutes"
        yield Diagnosis("fault", subject, f"on a worker, {project.worker_stall}", mend)
    if not project.config.builds and project.runs.exclude(waiting_since=None).exists():
        text = "workers are used to find out whether CI has built a commit; [builds] spares them"
        yield Diagnosis("note", f"{project}: builds", text)
    unserved = unserved_pools(project)
    for name in project.config.measuring_pools:
        pool = project.config.pools[name]
        able = [
            w.name
            for w in live_workers(name)
            if w.testbed and w.testbed.hardware.serving(pool.device)
        ]
        if able and name in unserved:
            mend = "resume a paused worker; a fork's run needs one with a sandbox"
            yield Diagnosis(
                "fault", f"{project}: pool {name}", "no worker takes a waiting run", mend
            )
        elif able:
            yield Diagnosis("ok", f"{project}: pool {name}", f"served by {', '.join(able)}")
        else:
            mend = f"`paceline token create NAME --pool {name}`, then `paceline worker` there"
            yield Diagnosis("fault", f"{project}: pool {name}", "no live worker can serve it", mend)
    for notice in {each.channel: each for each in project.notices.order_by("pk")}.values():
        if notice.error:
            mend = f"check PACELINE_NOTIFY_{notice.channel.upper()}"
            yield Diagnosis("fault", f"{project}: notifications", notice.error, mend)
    if stuck := project.refreshes.exclude(error="").order_by("-failures").first():
        mend = "mend that; it is tried again by itself"
        yield Diagnosis("fault", f"{project}: pull request {stuck.key}", stuck.error, mend)


def _get(url: str) -> str | None:
    try:
        answer = httpx.get(url, timeout=10, trust_env=not is_loopback(url))
    except httpx.HTTPError:
        return None
    return answer.text if answer.is_success else None
