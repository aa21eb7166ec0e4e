"""Create or revoke a token: a worker's, or with --scope one for a project's API."""

import argparse
import sys

from pydantic import TypeAdapter, ValidationError

from benchmarks.config.fields import Slug
from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.commands.project import find_project
from dashboard.storage.projects.models import ApiToken, Project
from dashboard.storage.runs.models import Worker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new token, in place of any earlier one")
    create.add_argument("name", type=_slug)
    use = create.add_mutually_exclusive_group()
    use.add_argument(
        "--pool", type=_slug, default="default", help="the pool that the worker serves"
    )
    use.add_argument(
        "--scope", choices=ApiToken.Scope.values, action="append", help="for the API; repeatable"
    )
    create.add_argument("--project", help="with --scope; needed when there are several")
    actions.add_parser("list", help="print the names and uses of all tokens")
    revoke = actions.add_parser("revoke", help="make a token useless")
    revoke.add_argument("name", type=_slug)
    revoke.add_argument("--project", help="needed when several have a token of that name")


def run(args: argparse.Namespace) -> int:
    migrate()
    if args.action == "list":
        for worker in Worker.objects.exclude(token_hash="").order_by("name"):
            print(f"{worker}: worker of pool {worker.pool}")
        for token in ApiToken.objects.order_by("name"):
            print(f"{token}: {token.scope} in project {token.project}")
        return 0
    workers = Worker.objects.filter(name=args.name)
    uploaders = ApiToken.objects.filter(name=args.name)
    if args.action == "revoke":
        if args.project:
            workers, uploaders = (
                workers.none(),
                uploaders.filter(project=find_project(args.project)),
            )
        elif uploaders.count() > 1 and not workers.exclude(token_hash=""):
            owners = ", ".join(str(each.project) for each in uploaders)
            raise UsageError(f"{owners} each have a token {args.name!r}; add --project")
        # A worker has no project to name it by, so it comes first.
        if not (
            workers.exclude(token_hash="").update(token_hash="") or uploaders.delete()[0] or workers
        ):
            raise UsageError(f"there is no token {args.name!r}")
        return 0
    if args.project and not args.scope:
        raise UsageError(
            "--project needs --scope; a worker's token serves every project of its pool"
        )
    if (workers if args.scope else uploaders).exists():
        raise UsageError(f"{args.name!r} names another kind of token; choose another name")
    project = find_project(args.project) if args.scope else None
    uploaders = uploaders.filter(project=project)
    if workers.exclude(token_hash="").exists() or uploaders.exists():
        print(f"The earlier token of {args.name} stops working.", file=sys.stderr)
    if project:
        print(ApiToken.issue(args.name, project, args.scope))
    else:
        _warn_of_unknown(args.pool)
        print(Worker.issue_token(args.name, args.pool))
    return 0


def _warn_of_unknown(pool: str) -> None:
    pools = sorted({name for project in Project.objects.all() for name in project.config.pools})
    if pools and pool not in pools:
        print(f"No project has the pool {pool}; they have {', '.join(pools)}.", file=sys.stderr)


def _slug(text: str) -> str:
    try:
        return TypeAdapter(Slug).validate_python(text)
    except ValidationError as error:
        raise argparse.ArgumentTypeError(str(error.errors()[0]["ctx"]["error"])) from None
