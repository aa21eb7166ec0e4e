"""The Celery app. Its one task takes jobs from the server until there are none."""

import logging
import signal
import threading

from celery import Celery, signals
from celery.exceptions import OperationalError

from benchmarks.evidence import Testbed
from benchmarks.messages import WAKE_TASK, celery_settings, queue_name
from workers.client import Refused, Server, Unreachable
from workers.job import carry_out

log = logging.getLogger(__name__)
_PRESENCE_SECONDS = 30


def serve_pool(server: Server, testbed: Testbed, pool: str, name: str) -> int:
    """SIGINT hands the present job back; SIGTERM finishes it first."""
    app = Celery("workers", set_as_current=False, fixups=[])
    app.conf.update(celery_settings(), task_default_queue=queue_name(pool))
    draining, quitting, busy = threading.Event(), threading.Event(), threading.Event()

    @app.task(name=WAKE_TASK)
    def wake() -> None:
        busy.set()
        try:
            while not draining.is_set() and (order := server.claim(testbed)):
                carry_out(order, server, testbed, quitting)
        except (Unreachable, Refused) as error:
            log.warning("could not claim a job: %s", error)
        finally:
            busy.clear()

    def stay_present() -> None:
        while not draining.wait(_PRESENCE_SECONDS):
            try:
                server.hello(testbed)
                if not busy.is_set():  # the server may be waking another broker than ours
                    wake.delay()
            except (Unreachable, Refused, OperationalError) as error:
                log.warning("%s", error)

    def on_ready(**_: object) -> None:
        threading.Thread(target=stay_present, daemon=True).start()
        wake.delay()

    def on_shutdown(sig: str, **_: object) -> None:
        draining.set()
        if sig != signal.SIGTERM.name:
            quitting.set()

    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(on_shutdown, weak=False)
    # Solo: one job at a time, in this process, so that its children die with it.
    worker = app.Worker(
        hostname=f"{name}@paceline",
        pool="solo",
        loglevel="INFO",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    for chatty in ("httpx", "celery.app.trace", "celery.worker.strategy"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    worker.start()
    return 0
