"""Fill a project's history: from an earlier bot's comments, or by measuring past commits.

Ctrl-C loses nothing, and the next start goes on from there.
"""

import argparse
import sys
import time

from django.utils import timezone

from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.commands.project import find_project, require_poll
from dashboard.forges.github.backfill import CommentImporter, chart_merged
from dashboard.forges.github.client import Client, GitHubError, RateLimited, Unavailable
from dashboard.forges.github.connecting import connection_of, link_project
from dashboard.forges.github.repository import Repo
from dashboard.services.queue.scheduling import queue_past_commits
from dashboard.storage.projects.models import Project

_PAUSES = (1, 5, 30, 120)  # seconds, after each failure in a row
_COUNTED = ("comments", "speed stats", "docs links", "label removals")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", help="needed when there are several")
    parser.add_argument(
        "--author",
        action="append",
        metavar="LOGIN",
        help="default: github-actions[bot]; repeatable",
    )
    parser.add_argument("--restart", action="store_true", help="read from the first comment again")
    parser.add_argument(
        "--measure", type=_count, metavar="N", help="read no comments; queue runs of N past commits"
    )
    parser.add_argument("--every", type=_count, default=1, metavar="K", help="of every Kth commit")


def run(args: argparse.Namespace) -> int:
    migrate()
    project = find_project(args.project)
    if not args.measure and not project.config.github:
        raise UsageError(f"{project} has no [github] table, and so no comments; try --measure N")
    if args.measure and project.config.uploads_only:
        raise UsageError(f"{project} has uploads_only = true, so nothing is measured for it")
    require_poll(project)
    if args.measure:
        count = queue_past_commits(project, args.measure, args.every)
        print(f"Queued {count} runs of past commits. Workers take them when idle.")
        return 0
    try:
        with Client(connection_of(project)) as client:
            _read_all(project, client, args)
    except GitHubError as error:
        print(f"paceline backfill: {error}. Start it again to go on from here.", file=sys.stderr)
        return 1
    finally:
        charted, elsewhere = chart_merged(project)
    branch = project.config.default_branch
    print(f"{charted} merged pull requests stand on the charts of {branch}.")
    if elsewhere:
        print(f"{elsewhere} were merged elsewhere; their results are on their own pages.")
    return 0


def _read_all(project: Project, client: Client, args: argparse.Namespace) -> None:
    reader, failures, more = None, 0, True
    while more:
        try:
            if reader is None:
                repo = Repo(client, link_project(project, client).full_name)
                reader = CommentImporter(
                    project, repo, args.author or ["github-actions[bot]"], restart=args.restart
                )
            more, failures = reader.read_stretch(), 0
        except RateLimited as limit:
            print(f"Waiting: {limit}.", file=sys.stderr)
            time.sleep(max(0, (limit.until - timezone.now()).total_seconds()) + 1)
        except Unavailable as error:
            if failures == len(_PAUSES):
                raise
            print(f"Trying again: {error}.", file=sys.stderr)
            time.sleep(_PAUSES[failures])
            failures += 1
        finally:
            if reader:
                _report(reader)


def _report(reader: CommentImporter) -> None:
    for problem in reader.problems:
        print(problem, file=sys.stderr)
    reader.problems.clear()
    until = f"Up to {reader.cursor.read_until:%Y-%m-%d}: " if reader.cursor.read_until else ""
    print(until + ", ".join(f"{reader.counts[name]} {name}" for name in _COUNTED), flush=True)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 10_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 10000")
    return int(text)
