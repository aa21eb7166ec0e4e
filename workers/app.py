"""The Celery app. Its one task tells the worker that a job may be waiting."""

import logging
import threading
import time
from collections.abc import Callable

from celery import Celery
from celery.worker import WorkController
from kombu.transport.virtual import QoS

from benchmarks.messages import WAKE_TASK, celery_settings, queue_name

log = logging.getLogger(__name__)
_RETRY_SECONDS = 10


def listen_for_wakes(pool: str, name: str, on_wake: Callable[[], None]) -> None:
    """Listen to the broker in a thread, so that its outages cannot block claiming or exiting.

    Unlike `celery worker`, a bare controller leaves signals and logging alone.
    """
    app = Celery("workers", set_as_current=False, fixups=[])
    app.conf.update(celery_settings(), task_default_queue=queue_name(pool))
    QoS.restore_at_shutdown = False  # or an exit would wait for the broker, to give a message back

    @app.task(name=WAKE_TASK)
    def wake() -> None:
        on_wake()

    def listen() -> None:
        while True:
            try:
                WorkController(
                    app=app,
                    hostname=f"{name}@paceline",
                    pool="solo",
                    concurrency=1,
                    without_gossip=True,
                    without_mingle=True,
                    without_heartbeat=True,
                ).start()
            except (Exception, SystemExit) as error:
                log.warning("cannot listen to the broker: %s", error)
            time.sleep(_RETRY_SECONDS)

    for chatty in ("celery.app.trace", "celery.worker.strategy"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    threading.Thread(target=listen, daemon=True).start()
