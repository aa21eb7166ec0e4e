"""The server's Celery app, and the messages that it sends."""

import contextlib
import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from django.db import transaction

from benchmarks.home import local_broker_file
from benchmarks.messages import ANY_POOL, WAKE_TASK, celery_settings, queue_name

log = logging.getLogger(__name__)
SERVER_QUEUE = "paceline.server"
HANDLE_EVENTS_TASK = "paceline.handle_events"
CHECK_HISTORY_TASK = "paceline.check_history"
_BURST_SECONDS = 0.2
_sender = ThreadPoolExecutor(1)
_pending: set[str] = set()

app = Celery("dashboard", set_as_current=False)
app.conf.update(celery_settings(), task_default_queue=SERVER_QUEUE)
# On Redis, a thread pool that reaches its prefetch limit stalls until the event loop's next timer.
app.conf.worker_prefetch_multiplier = 0


def wake(pool: str) -> None:
    """After the commit. A message that is lost here is sent again by the sweeper."""

    def send() -> None:
        from dashboard.runs.models import Worker

        pools = Worker.objects.filter(pool__in=[pool, ANY_POOL], seen_at__isnull=False)
        try:
            for served in set(pools.values_list("pool", flat=True)):
                app.send_task(WAKE_TASK, queue=queue_name(served), retry=False)
        except Exception as error:  # each transport raises its own
            log.warning("could not wake pool %s: %s", pool, error)

    transaction.on_commit(send)


def nudge(task: str) -> None:
    """Start a server task ahead of its schedule, once for a burst. The caller does not wait."""

    def send() -> None:
        time.sleep(_BURST_SECONDS)
        _pending.discard(task)
        try:
            app.send_task(task, retry=False, expires=60)
        except Exception as error:  # each transport raises its own
            log.warning("could not start %s: %s", task, error)

    def ask() -> None:
        if task not in _pending:
            _pending.add(task)
            _sender.submit(send)

    transaction.on_commit(ask)


def tidy_local_broker() -> None:
    """kombu's SQL transport only hides the messages that it has delivered."""
    if not str(app.conf.broker_url).startswith("sqla+"):
        return
    with contextlib.closing(sqlite3.connect(local_broker_file(), timeout=30)) as broker, broker:
        broker.execute("DELETE FROM kombu_message WHERE NOT visible")
