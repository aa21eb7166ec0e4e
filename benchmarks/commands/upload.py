"""Send result files to a server. Reads PACELINE_URL, and an upload token from PACELINE_TOKEN.

In GitHub Actions the commit and the pull request come from the environment. A folder or a large
file is sent in parts. If that is cut off, the same command goes on, and stores nothing twice.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from benchmarks.commands.client import Api, Undelivered, open_api
from benchmarks.commands.github_actions import describe_job
from benchmarks.commands.parts import Part, read_parts
from benchmarks.commands.upload_preview import preview_alone, show_previews
from benchmarks.errors import UsageError
from benchmarks.formats.readings import UnreadableResults
from benchmarks.formats.summary import UploadPreview


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="or folder; as parse reads them")
    parser.add_argument("--project", help="default: the token's")
    parser.add_argument("--commit", help="for the results that name none")
    parser.add_argument("--pull-request", metavar="KEY", help="its number or branch; '' for none")
    parser.add_argument("--base", help="what to compare with; default: the merge base")
    parser.add_argument("--device", help="the machine's name, in place of the file's")
    parser.add_argument("--framework", help="for the results that name none; default: the subject")
    parser.add_argument("--dry-run", action="store_true", help="only show what would be stored")
    parser.add_argument("--json", action="store_true", help="print the server's answers")


class _Checked(NamedTuple):
    """A part that waits on the disk to be sent."""

    name: str
    path: Path
    about: dict[str, str]


def run(args: argparse.Namespace) -> int:
    if args.dry_run and not os.environ.get("PACELINE_URL"):
        for name in args.files:
            parts = _read(name)
            previews = [preview_alone(each.parsed, args.framework, args.device) for each in parts]
            show_previews(name, previews, as_json=args.json)
        print("PACELINE_URL is not set, so no server has checked the commits.", file=sys.stderr)
        return 0
    try:
        with open_api(scope="upload") as api, tempfile.TemporaryDirectory() as folder:
            _upload(api, args, Path(folder))
    except Undelivered as error:
        print(f"paceline upload: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise
    return 0


def _upload(api: Api, args: argparse.Namespace, folder: Path) -> None:
    query = _query(args)
    path = f"{api.project(args.project)}/uploads" + "/preview" * args.dry_run
    checked = [_check(name, folder / str(at)) for at, name in enumerate(args.files)]
    for name, parts in zip(args.files, checked, strict=True):
        previews, told = [], set[str]()
        for number, part in enumerate(parts, start=1):
            label = (part.name or "-") + f", part {number} of {len(parts)}" * (len(parts) > 1)
            try:
                answer = api.ask(
                    "POST",
                    path,
                    params=query | part.about | {"name": part.name},
                    content=part.path.read_bytes(),
                    headers={"Content-Type": "application/octet-stream"},
                )
            except UsageError as error:
                raise type(error)(f"{label}: {error}" if len(parts) > 1 else error) from None
            if args.dry_run:
                previews.append(TypeAdapter(UploadPreview).validate_python(answer))
            else:
                notes = [note for note in answer["notes"] if note not in told]
                told.update(notes)
                print(
                    json.dumps(answer) if args.json else _describe(label, answer, notes), flush=True
                )
        if args.dry_run:
            show_previews(name, previews, as_json=args.json)


def _query(args: argparse.Namespace) -> dict[str, str]:
    names = ("commit", "pull_request", "base", "device", "framework")
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    query = describe_job(is_commit_named="commit" in given) | given
    if "pull_request" in given:
        query.pop("find_pull_request", None)
    if not query.get("pull_request") and "base" not in given:
        query.pop("base", None)
    return query


def _check(name: str, folder: Path) -> list[_Checked]:
    """Read all of a file and put its parts aside, so that all are checked before any is sent."""
    folder.mkdir()
    names: list[str] = []
    whole = hashlib.sha256()
    for part in _read(name):
        (folder / str(len(names))).write_bytes(part.content)
        names.append(part.name.encode(errors="replace").decode())
        whole.update(part.content)
    about = {"part_of": whole.hexdigest()}
    return [
        _Checked(each, folder / str(at), about | {"part": str(at + 1)} if len(names) > 1 else {})
        for at, each in enumerate(names)
    ]


def _read(name: str) -> Iterator[Part]:
    count = 0
    try:
        for part in read_parts(name, for_upload=True):
            count += len(part.parsed.readings)
            if not part.is_whole:
                print(f"{name}: {count:,} results checked", file=sys.stderr)
            yield part
    except UnreadableResults as error:
        raise UsageError(f"{name}: {error}") from None


def _describe(name: str, answer: dict[str, Any], notes: list[str]) -> str:
    broken = f", {answer['broken']} of them broken" if answer["broken"] else ""
    fate = "stored" if answer["new"] else "stored before"
    fate += " and voided, so they do not count" * answer["voided"]
    lines = [f"{name}: {answer['results']} results{broken}, {fate}. {answer['url']}"]
    lines += [f"  note: {note}" for note in notes]
    return "\n".join(lines + ([f"  verdict: {answer['verdict']}"] if answer["verdict"] else []))
