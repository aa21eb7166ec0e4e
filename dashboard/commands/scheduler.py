"""Poll, sweep the queue, check for alerts: Celery's beat, and a worker for the server's tasks."""

import argparse
import logging

from celery import beat, signals
from django.conf import settings
from kombu import Producer
from kombu.transport.virtual import QoS

import dashboard.tasks  # noqa: F401  It registers the tasks and their schedule.
from dashboard.services.broker import SERVER_QUEUE, app

log = logging.getLogger(__name__)


class _Schedule(beat.PersistentScheduler):
    """A beat scheduler that logs a broker outage once, not twice for every task that is due."""

    _is_cut_off = False

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Producer | None = None) -> None:
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            if not self._is_cut_off:
                log.error("scheduled tasks wait for the broker: %s", error)
            self._is_cut_off = True
        else:
            self._is_cut_off = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no options."""


def run(args: argparse.Namespace) -> int:
    # Threads, so that one slow remote delays neither the others nor the sweep.
    options = ["--pool=threads", "--concurrency=4", f"--queues={SERVER_QUEUE}"]
    options += ["--hostname=scheduler@%h"]
    options += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    signals.setup_logging.connect(lambda **_: None, weak=False)  # the settings have done it
    # `--beat` would start a process, which outlives a killed scheduler and doubles the next one's.
    schedule = str(settings.PACELINE_HOME / "beat")
    clock = beat.EmbeddedService(
        app, thread=True, schedule_filename=schedule, scheduler_cls=_Schedule
    )
    clock.start()  # type: ignore[union-attr]
    QoS.restore_at_shutdown = False  # the schedule repeats every task anyway
    app.worker_main(["--quiet", "worker", "--loglevel=WARNING", *options])
    return 0
