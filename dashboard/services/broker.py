"""The server's Celery app, and the messages that it sends."""

import contextlib
import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Celery
from django.db import transaction

from benchmarks.home import local_broker_file
from benchmarks.messages import ANY_POOL, WAKE_TASK, celery_settings, queue_name
from dashboard.storage.runs.models import Worker

log = logging.getLogger(__name__)
SERVER_QUEUE = "paceline.server"
HANDLE_EVENTS_TASK = "paceline.handle_events"
CHECK_HISTORY_TASK = "paceline.check_history"
_BURST_SECONDS = 0.2
_sender = ThreadPoolExecutor(1)
_pending: set[str] = set()
_failed_at = 0.0

app = Celery("dashboard", set_as_current=False)
app.conf.update(celery_settings(), task_default_queue=SERVER_QUEUE)
# On Redis, a thread pool that reaches its prefetch limit stalls until the event loop's next timer.
app.conf.worker_prefetch_multiplier = 0


def wake(pool: str) -> None:
    """Wake a pool's workers on commit, without waiting. The sweeper covers for a lost message."""

    def ask() -> None:
        pools = Worker.objects.filter(pool__in=[pool, ANY_POOL], seen_at__isnull=False)
        for served in set(pools.values_list("pool", flat=True)):
            _sender.submit(_send, WAKE_TASK, time.monotonic(), queue=queue_name(served))

    transaction.on_commit(ask, robust=True)


def nudge(task: str) -> None:
    """Start a server task ahead of its schedule, once for a burst. The caller does not wait."""

    def send(asked_at: float) -> None:
        time.sleep(_BURST_SECONDS)
        _pending.discard(task)
        _send(task, asked_at, expires=60)

    def ask() -> None:
        if task not in _pending:
            _pending.add(task)
            _sender.submit(send, time.monotonic())

    transaction.on_commit(ask)


def _send(task: str, asked_at: float, **options: Any) -> None:
    """Send a task, unless it was asked for before the last failure: an outage builds no backlog."""
    global _failed_at
    if asked_at < _failed_at:
        return
    try:
        app.send_task(task, retry=False, **options)
    except Exception as error:  # each transport raises its own
        _failed_at = time.monotonic()
        log.warning("could not send %s: %s", task, error)


def tidy_local_broker() -> None:
    """Delete delivered messages from the SQLite broker: kombu only hides them."""
    if not str(app.conf.broker_url).startswith("sqla+"):
        return
    with contextlib.closing(sqlite3.connect(local_broker_file(), timeout=30)) as broker, broker:
        broker.execute("DELETE FROM kombu_message WHERE NOT visible")
