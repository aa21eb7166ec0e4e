"""Send result files to a server. Reads PACELINE_URL, and an upload token from PACELINE_TOKEN.

In GitHub Actions the commit and the pull request come from the environment.
"""

import argparse
import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from benchmarks.addresses import is_loopback
from benchmarks.commands.github_actions import describe_job
from benchmarks.commands.input_file import read_input
from benchmarks.errors import UsageError
from benchmarks.formats.detect import LARGEST_BYTES, read_results

# In seconds. Together they outlast the minute of the upload limit.
_PAUSES = (2, 10, 50)  # sending a file twice changes nothing


class _Undelivered(Exception):
    pass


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
    url, token = os.environ.get("PACELINE_URL", ""), os.environ.get("PACELINE_TOKEN", "").strip()
    if not re.match(r"https?://[^\s/]", url):
        raise UsageError("set PACELINE_URL to the server's address, such as https://pace.example")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(
            "set PACELINE_TOKEN; `paceline token create NAME --scope upload` makes one"
        )
    names = ("commit", "pull_request", "base", "device", "framework")
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    query = describe_job(is_commit_named="commit" in given) | given
    if "pull_request" in given:
        query.pop("find_pull_request", None)
    if not query.get("pull_request") and "base" not in given:
        query.pop("base", None)
    contents = [(name, _read(name)) for name in args.files]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
    try:
        with httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers=headers,
            timeout=600,
            trust_env=not is_loopback(url),
        ) as http:
            project = quote(args.project or _ask(http, "GET", "token")["project"], safe="")
            for name, content in contents:
                params = query | {"name": Path(name).name.encode(errors="replace").decode()}
                answer = _ask(
                    http, "POST", f"projects/{project}/uploads", params=params, content=content
                )
                print(json.dumps(answer) if args.json else _describe(params["name"], answer))
    except httpx.InvalidURL as error:
        raise UsageError(f"PACELINE_URL: {error}") from None
    except _Undelivered as error:
        print(f"paceline upload: {error}", file=sys.stderr)
        return 1
    return 0


def _read(name: str) -> bytes:
    """Read a file and check that it parses, so that all are checked before any is sent."""
    content = read_input(name, LARGEST_BYTES + 1)
    try:
        read_results(content)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    return content


def _ask(http: httpx.Client, method: str, path: str, **request: Any) -> Any:
    for pause in (*_PAUSES, None):
        try:
            answer = http.request(method, path, **request)
            if not answer.is_server_error and answer.status_code != httpx.codes.TOO_MANY_REQUESTS:
                return _content(answer)
            problem = f"the server answered {answer.status_code}"
        except httpx.TransportError as error:
            problem = f"cannot reach {http.base_url}: {error}"
        if pause:
            print(f"{problem}; trying again in {pause} s", file=sys.stderr)
            time.sleep(pause)
    raise _Undelivered(problem)


def _content(answer: httpx.Response) -> Any:
    try:
        if answer.is_success:
            return answer.json()
        raise UsageError(answer.json()["error"])
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{answer.url} answered {answer.status_code}, and not as Paceline does"
        ) from None


def _describe(name: str, answer: dict[str, Any]) -> str:
    broken = f", {answer['broken']} of them broken" if answer["broken"] else ""
    fate = "stored" if answer["new"] else "stored before"
    lines = [f"{name}: {answer['results']} results{broken}, {fate}. {answer['url']}"]
    lines += [f"  note: {note}" for note in answer["notes"]]
    return "\n".join(lines + ([f"  verdict: {answer['verdict']}"] if answer["verdict"] else []))
