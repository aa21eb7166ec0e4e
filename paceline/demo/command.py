"""Measure a sample framework's three pull requests for real, and show them in the browser.

Its state lives in the folder `demo` of PACELINE_HOME, and a second start goes on from there.
"""

import argparse
import json
import os
import sys

from benchmarks.errors import UsageError
from benchmarks.home import home
from paceline.demo.repository import create_sample
from paceline.stack import Stack, StackFailed, add_address_arguments, has_worker_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_address_arguments(parser)
    parser.add_argument("--exit-when-done", action="store_true", help="stop when all is measured")
    parser.add_argument("--json", action="store_true", help="end with the verdicts as one line")


def run(args: argparse.Namespace) -> int:
    if not has_worker_extra():
        raise UsageError("the demo needs torch; install Paceline with its `worker` extra")
    # The sample must never land in a real installation's database or queues.
    os.environ["PACELINE_HOME"] = str(home() / "demo")
    for name in ("DATABASE_URL", "REDIS_URL", "PACELINE_URL", "PACELINE_DOCS_URL"):
        os.environ.pop(name, None)
    stack = Stack(args.host, args.port)
    from dashboard.commands import database, embedded  # only now are the settings known
    from dashboard.operations.synthetic.generating import generate
    from dashboard.storage.projects.models import Project
    from paceline.demo.progress import DemoProgress

    database.migrate()
    progress = DemoProgress(create_sample(home()))
    synthetic = Project.objects.filter(name="synthetic").first()
    synthetic = synthetic or generate("synthetic", commits=400, pull_requests=80)
    password = embedded.create_admin(replace_password=True)
    try:
        with stack.running(embedded.enrol_worker()):
            print(f"Paceline is at {stack.url}/")
            print(f"Synthetic history and alerts: {stack.url}{synthetic.get_absolute_url()}")
            print(f"Admin login: {embedded.ADMIN} / {password}")
            print(
                f"Cases: {progress.cases}. State and logs: {home()}. Ctrl-C stops it.", flush=True
            )
            while not (progress.print_news() and args.exit_when_done) and stack.keep_going(2):
                pass
    except StackFailed as failure:
        print(f"paceline demo: {failure}", file=sys.stderr)
        return 1
    if args.json:
        print(json.dumps(progress.verdicts()))
    return 130 if args.exit_when_done and not progress.done else 0
