"""Poll repositories, refresh pull requests, sweep the queue and check for alerts.

It finds its work in the database, so it goes on while the broker is down.
"""

import argparse
import logging
import signal
import threading
import time
from collections.abc import Callable
from functools import partial

from django.db import InterfaceError, OperationalError, close_old_connections, connection

from benchmarks.home import stall_seconds
from dashboard import tasks
from dashboard.storage.locks import exclusive

log = logging.getLogger(__name__)
_DISPATCH_SECONDS = 0.5
_OUTAGE_PAUSE_SECONDS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no options."""


def run(args: argparse.Namespace) -> int:
    stall_seconds()  # so a bad value is told now
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    for task, seconds in tasks.SECONDS_BETWEEN.items():
        _start(partial(_repeat, partial(_alone, task), seconds))
    _start(partial(_repeat, partial(_dispatch, {}), _DISPATCH_SECONDS))
    stop.wait()  # every task is safe to cut off, so none is waited for
    return 0


def _dispatch(threads: dict[tuple[tasks.ProjectTask, int], threading.Thread]) -> None:
    """Start the due tasks. A project has one thread for each, so its stall delays no other."""
    for task, project in tasks.due_project_tasks():
        thread = threads.get((task, project.pk))
        if not (thread and thread.is_alive()):
            threads[task, project.pk] = _start(partial(_once, partial(task, project)))


def _start(work: Callable[[], None]) -> threading.Thread:
    (thread := threading.Thread(target=work, daemon=True)).start()
    return thread


def _alone(task: Callable[[], None]) -> None:
    with exclusive(task.__name__) as is_ours:
        if is_ours:
            task()


def _repeat(task: Callable[[], None], seconds: float) -> None:
    while True:
        close_old_connections()
        _attempt(task)
        time.sleep(seconds)


def _once(task: Callable[[], None]) -> None:
    _attempt(task)
    connection.close()


def _attempt(task: Callable[[], None]) -> None:
    try:
        task()
        return
    except (OperationalError, InterfaceError) as error:
        log.error("cannot use the database: %s", " ".join(str(error).split()))
    except Exception:
        log.exception("a scheduled task failed")
    time.sleep(_OUTAGE_PAUSE_SECONDS)
