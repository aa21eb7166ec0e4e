"""Have a server measure a commit, or a pair of them.

Reads PACELINE_URL, and a token with the scope `run` from PACELINE_TOKEN. With --wait, the exit
status is 1 if head is slower or broken, or was not measured.
"""

import argparse
import json
import time

from benchmarks.commands.client import open_api
from benchmarks.records.verdict import NOT_MEASURED, Verdict

_POLL_SECONDS = 3
_BAD = (Verdict.SLOWER, Verdict.BROKEN, NOT_MEASURED, "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("head", metavar="COMMIT", help="a commit, tag, branch or date")
    parser.add_argument("--base", default="", help="default: its first parent")
    parser.add_argument("--suite", action="append", default=[], help="repeatable")
    parser.add_argument("--pool", default="", help="default: each that has the suites")
    parser.add_argument("--project", help="default: the token's")
    parser.add_argument("--wait", action="store_true", help="for the verdict")
    parser.add_argument("--json", action="store_true", help="print the server's answers")


def run(args: argparse.Namespace) -> int:
    wanted = {"head": args.head, "base": args.base, "suites": args.suite, "pool": args.pool}
    failed = False
    with open_api(scope="run") as api:
        path = f"{api.project(args.project)}/runs"
        runs = api.ask("POST", path, json=wanted)
        for each in runs if args.wait and not args.json else []:
            print(f"Run {each['id']} is {each['state']}: {each['url']}", flush=True)
        for each in runs:
            latest = each
            while args.wait and latest["state"] in ("queued", "running"):
                time.sleep(_POLL_SECONDS)
                latest = api.ask("GET", f"{path}/{each['id']}")
            line = f"Run {each['id']} is {latest['verdict'] or latest['state']}: {each['url']}"
            print(json.dumps(latest) if args.json else f"{line} {latest['note']}".strip())
            failed |= args.wait and latest["verdict"] in _BAD
    return int(failed)
