"""Poll, sweep the queue, check for alerts: Celery's beat, and a worker for the server's tasks."""

import argparse

from celery import beat, signals
from django.conf import settings

import dashboard.tasks  # noqa: F401  It registers the tasks and their schedule.
from dashboard.broker import SERVER_QUEUE, app


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    # Threads, so that one slow remote delays neither the others nor the sweep.
    options = ["--pool=threads", "--concurrency=4", f"--queues={SERVER_QUEUE}"]
    options += ["--hostname=scheduler@%h"]
    options += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    signals.setup_logging.connect(lambda **_: None, weak=False)  # the settings have done it
    # `--beat` would start a process, which outlives a killed scheduler and doubles the next one's.
    schedule = str(settings.PACELINE_HOME / "beat")
    beat.EmbeddedService(app, thread=True, schedule_filename=schedule).start()  # type: ignore[union-attr]
    app.worker_main(["--quiet", "worker", "--loglevel=WARNING", *options])
    return 0
