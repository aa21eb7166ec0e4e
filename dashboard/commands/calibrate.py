"""Measure two separate builds of the default branch's tip, and planted slowdowns, on a worker.

It waits for the result. Ctrl-C stops the waiting, not the calibration.
"""

import argparse
import sys
import time

from django.conf import settings

from benchmarks.config.triggers import suites_in
from benchmarks.errors import UsageError
from benchmarks.reports import figures
from dashboard.commands.database import migrate
from dashboard.commands.project import find_project, require_poll
from dashboard.services.queue.calibrating import queue_calibration
from dashboard.services.queue.estimates import unserved_pools
from dashboard.services.results.calibration import describe_calibration
from dashboard.services.results.standing import run_outcomes
from dashboard.storage.runs.models import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", help="needed when there are several")
    parser.add_argument("--pool", help="default: each of the project's pools")
    parser.add_argument("--no-wait", action="store_true", help="only queue it")


def run(args: argparse.Namespace) -> int:
    migrate()
    project = find_project(args.project)
    pools = list(project.config.pools)
    if args.pool and args.pool not in pools:
        raise UsageError(f"--pool: there is no {args.pool!r}; choose from {', '.join(pools)}")
    require_poll(project)
    if not (pools := [each for each in pools if suites_in(project.measuring.config, each)]) or (
        args.pool and args.pool not in pools
    ):
        raise UsageError(f"--pool: no suite runs in {args.pool}")
    runs = [
        queue_calibration(project, pool, Run.Priority.RERUN)
        for pool in ([args.pool] if args.pool else pools)
    ]
    for queued in runs:
        print(f"Queued {settings.PACELINE_URL}{queued.get_absolute_url()}", flush=True)
    for pool in unserved_pools(project):
        print(f"Pool {pool} has no live worker; start one.", file=sys.stderr)
    return 0 if args.no_wait else max(map(_await, runs))


def _await(run: Run) -> int:
    while run.unfinished:
        time.sleep(1)
        run.refresh_from_db()
    for outcome in run_outcomes(run):
        print(f"{outcome.case.id}: {figures.change(outcome.time)} {outcome.verdict}")
    for calibration in run.calibrations.all():
        print(f"{calibration.testbed}: {describe_calibration(calibration.testbed, run.project_id)}")
    if run.calibrations.filter(detectable=None).exclude(planted=[]).exists():
        print("It missed the largest planted slowdown; raise budget_minutes, or quiet the machine.")
    if run.calibrations.exists():
        return 0
    print(f"Pool {run.pool} was not calibrated; the run's page says why.", file=sys.stderr)
    return 1
