"""Run the web server, the scheduler and a worker for your own projects, until Ctrl-C."""

import argparse
import sys

from paceline.stack import Stack, StackFailed, add_address_arguments, has_worker_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_address_arguments(parser)
    parser.add_argument(
        "--no-worker", action="store_true", help="leave measuring to other machines"
    )


def run(args: argparse.Namespace) -> int:
    stack = Stack(args.host, args.port)
    from dashboard.commands import database, embedded  # only now is PACELINE_URL settled

    database.migrate()
    if password := embedded.create_admin(replace_password=False):
        print(f"Admin login: {embedded.ADMIN} / {password} (shown only once)", flush=True)
    with_worker = not args.no_worker and has_worker_extra()
    if not with_worker and not args.no_worker:
        print("No worker runs here, as Paceline's `worker` extra is not installed.")
    try:
        with stack.running(embedded.enrol_worker() if with_worker else None):
            print(
                f"Paceline is at {stack.url}/ (logs in {stack.logs}). Ctrl-C stops it.", flush=True
            )
            while stack.keep_going(1):
                pass
    except StackFailed as failure:
        print(f"paceline serve: {failure}", file=sys.stderr)
        return 1
    return 0
