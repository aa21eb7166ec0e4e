"""Send result files to a server. Reads PACELINE_URL, and an upload token from PACELINE_TOKEN.

In GitHub Actions the commit and the pull request come from the environment.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.commands.client import Api, Undelivered, open_api
from benchmarks.commands.github_actions import describe_job
from benchmarks.commands.input_file import read_input
from benchmarks.errors import UsageError
from benchmarks.formats.detect import LARGEST_BYTES, read_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="in any format that parse reads")
    parser.add_argument("--project", help="default: the token's")
    parser.add_argument("--commit", help="for the results that name none")
    parser.add_argument("--pull-request", metavar="KEY", help="its number or branch; '' for none")
    parser.add_argument("--base", help="what to compare with; default: the merge base")
    parser.add_argument("--device", help="the machine's name, in place of the file's")
    parser.add_argument("--framework", help="for the results that name none; default: the subject")
    parser.add_argument("--json", action="store_true", help="print the server's answers")


def run(args: argparse.Namespace) -> int:
    try:
        with open_api(scope="upload") as api:
            _upload(api, args)
    except Undelivered as error:
        print(f"paceline upload: {error}", file=sys.stderr)
        return 1
    return 0


def _upload(api: Api, args: argparse.Namespace) -> None:
    names = ("commit", "pull_request", "base", "device", "framework")
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    query = describe_job(is_commit_named="commit" in given) | given
    if "pull_request" in given:
        query.pop("find_pull_request", None)
    if not query.get("pull_request") and "base" not in given:
        query.pop("base", None)
    contents = [(name, _read(name)) for name in args.files]
    path, headers = (
        f"{api.project(args.project)}/uploads",
        {"Content-Type": "application/octet-stream"},
    )
    for name, content in contents:
        params = query | {"name": Path(name).name.encode(errors="replace").decode()}
        answer = api.ask("POST", path, params=params, content=content, headers=headers)
        print(json.dumps(answer) if args.json else _describe(params["name"], answer))


def _read(name: str) -> bytes:
    """Read a file and check that it parses, so that all are checked before any is sent."""
    content = read_input(name, LARGEST_BYTES + 1)
    try:
        read_results(content)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    return content


def _describe(name: str, answer: dict[str, Any]) -> str:
    broken = f", {answer['broken']} of them broken" if answer["broken"] else ""
    fate = "stored" if answer["new"] else "stored before"
    lines = [f"{name}: {answer['results']} results{broken}, {fate}. {answer['url']}"]
    lines += [f"  note: {note}" for note in answer["notes"]]
    return "\n".join(lines + ([f"  verdict: {answer['verdict']}"] if answer["verdict"] else []))
