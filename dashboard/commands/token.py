"""Create or revoke a worker's token."""

import argparse
import sys

from pydantic import TypeAdapter, ValidationError

from benchmarks.config.schema import Slug
from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.projects.models import Project
from dashboard.runs.models import Worker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new token, in place of any earlier one")
    create.add_argument("worker", type=_slug)
    create.add_argument("--pool", type=_slug, default="default")
    actions.add_parser("revoke", help="lock a worker out").add_argument("worker", type=_slug)


def run(args: argparse.Namespace) -> int:
    migrate()
    if args.action == "create":
        _warn_of_surprises(args.worker, args.pool)
        print(Worker.issue_token(args.worker, args.pool))
    elif not Worker.objects.filter(name=args.worker).update(token_hash=""):
        raise UsageError(f"there is no worker {args.worker!r}")
    return 0


def _warn_of_surprises(worker: str, pool: str) -> None:
    if Worker.objects.filter(name=worker).exclude(token_hash="").exists():
        print(f"The earlier token of {worker} stops working.", file=sys.stderr)
    pools = sorted({name for project in Project.objects.all() for name in project.config.pools})
    if pools and pool not in pools:
        print(f"No project has the pool {pool}; they have {', '.join(pools)}.", file=sys.stderr)


def _slug(text: str) -> str:
    try:
        return TypeAdapter(Slug).validate_python(text)
    except ValidationError as error:
        raise argparse.ArgumentTypeError(str(error.errors()[0]["ctx"]["error"])) from None
