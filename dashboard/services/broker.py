"""The server's Celery app, whose messages wake the workers."""

import contextlib
import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from django.db import transaction

from benchmarks.home import local_broker_file
from benchmarks.messages import ANY_POOL, WAKE_TASK, celery_settings, queue_name
from dashboard.storage.runs.models import Worker

log = logging.getLogger(__name__)
_sender = ThreadPoolExecutor(1)
_failed_at = 0.0

app = Celery("dashboard", set_as_current=False)
app.conf.update(celery_settings())


def wake(pool: str) -> None:
    """Wake a pool's workers on commit, without waiting. The sweeper covers for a lost message."""

    def ask() -> None:
        pools = Worker.objects.filter(pool__in=[pool, ANY_POOL], seen_at__isnull=False)
        for served in set(pools.values_list("pool", flat=True)):
            _sender.submit(_send, queue_name(served), time.monotonic())

    transaction.on_commit(ask, robust=True)


def _send(queue: str, asked_at: float) -> None:
    """Send a task, unless it was asked for before the last failure: an outage builds no backlog."""
    global _failed_at
    if asked_at < _failed_at:
        return
    try:
        app.send_task(WAKE_TASK, retry=False, queue=queue)
    except Exception as error:  # each transport raises its own
        _failed_at = time.monotonic()
        log.warning("could not wake %s: %s", queue, error)


def tidy_local_broker() -> None:
    """Delete delivered messages from the SQLite broker: kombu only hides them."""
    if not str(app.conf.broker_url).startswith("sqla+"):
        return
    with contextlib.closing(sqlite3.connect(local_broker_file(), timeout=30)) as broker, broker:
        # kombu creates its tables with the first message.
        if broker.execute("SELECT 1 FROM sqlite_master WHERE name = 'kombu_message'").fetchone():
            broker.execute("DELETE FROM kombu_message WHERE NOT visible")
