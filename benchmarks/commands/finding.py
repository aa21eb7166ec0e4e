"""Print all that a server knows of a finding: for a person, a script or a coding agent.

Give the address of a pull request's, a run's or an alert's page. Or give a number, with the server
in PACELINE_URL. A private project needs PACELINE_URL, and a `read` token in PACELINE_TOKEN.
"""

import argparse
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from benchmarks.commands.client import open_api
from benchmarks.errors import UsageError

_PAGE = re.compile(
    r"(?P<site>https?://.+?)/(?:projects/(?P<project>[^/]+)/pulls/(?P<pull_request>[^?#]+?)"
    r"|runs/(?P<run>\d+)|alerts/(?P<alert>\d+))/?(?:[?#].*)?"
)
_KINDS = ("pull_request", "run", "alert")
_LOG_LINES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("url", nargs="?", metavar="URL", help="of its page")
    which.add_argument("--pull-request", metavar="KEY", help="its number or branch")
    which.add_argument("--run", metavar="N")
    which.add_argument("--alert", metavar="N")
    parser.add_argument("--project", help="default: the token's, or the server's only one")
    parser.add_argument("--json", action="store_true", help="print the server's answer")


def run(args: argparse.Namespace) -> int:
    given = {"site": "", "project": args.project} | {kind: getattr(args, kind) for kind in _KINDS}
    if args.url is not None:
        if not (page := _PAGE.fullmatch(args.url.strip())):
            raise UsageError(f"{args.url!r:.100} is not the page of a pull request, run or alert")
        given |= {name: unquote(value) for name, value in page.groupdict().items() if value}
    with open_api(given["site"]) as api:
        query = {kind: given[kind].removeprefix("#") for kind in _KINDS if given[kind]}
        if "pull_request" in query:
            query["project"] = unquote(api.project(given["project"]).partition("/")[2])
        finding = api.ask("GET", "finding", params=query)
    text = json.dumps(finding) if args.json else "\n".join(_describe(finding))
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text))  # logs are a stranger's text
    return 0


def _describe(finding: dict[str, Any]) -> Iterator[str]:
    if pull := finding["pull_request"]:
        gate = pull["gate"]
        yield f"# Pull request {pull['key']}: {pull['title']}\n{pull['url']}"
        why = f", as {gate['why']}" if gate["why"] else ""
        yield f"Gate ({'required' if gate['required'] else 'advisory'}): {gate['result']}{why}"
    if alert := finding["alert"]:
        yield f"# Alert {alert['id']} ({alert['status']}): {alert['title']}\n{alert['url']}"
    for each in finding["acceptances"]:
        yield f"Accepted by {each['actor']}: {each['reason']}"
    for each in finding["bisections"]:
        yield f"Bisection {each['id']} ({each['state']}): {each['summary']}"
    for each in finding["runs"]:
        yield from _describe_run(each)


def _describe_run(run: dict[str, Any]) -> Iterator[str]:
    yield f"\n## Run {run['id']}, pool {run['pool']}: {run['headline']}\n{run['url']}"
    yield from [*run["advice"], f"Head {run['head']}, base {run['base'] or 'none'}.", *run["sides"]]
    for case in run["cases"]:
        yield f"\n{case['case']}: {case['verdict']}, {case['summary']}"
        yield from (f"  {line}" for line in [*case["remarks"], *case["why"]])
        yield from (f"  Trace of {side}: {url}" for side, url in case["traces"].items())
        for failure in case["failures"]:
            yield f"  {failure['side']} {failure['message']}"
            yield from (f"    {line}" for line in failure["log"].splitlines()[-_LOG_LINES:])
    for job in run["jobs"]:
        yield f"\n### Suite {job['suite']}: {job['state']} on {job['device'] or 'no worker yet'}"
        for side, facts in job["imported"].items():
            listed = {"Python": facts["python"], **facts["libraries"], **facts["settings"]}
            yield f"{side}: {facts['version']}, {', '.join(f'{k} {v}' for k, v in listed.items())}"
        yield from [f"driver {job['driver']}"] if job["driver"] else []
        yield from (
            "End of its log:",
            *(f"    {line}" for line in job["log"].splitlines()[-_LOG_LINES:]),
        )
        yield from ("Its source:", *(f"    {line}" for line in job["source"].splitlines()))
    if run["reproduce"]:
        yield f"\nTo reproduce it:\n    {run['reproduce']}"
