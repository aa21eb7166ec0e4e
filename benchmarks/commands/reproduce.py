"""Measure one of a server's runs again on this machine, as its comment suggests.

It runs the project's suites and the two commits here, without a sandbox. They come from CI's
wheels, or else from the clone in the current folder, or else from the project's repository.
"""

import argparse
import contextlib
import sys
import tempfile
import threading
from pathlib import Path

from pydantic import ValidationError

from benchmarks.building.downloads import download
from benchmarks.building.interpreter import InterpreterError, inspect_interpreter
from benchmarks.building.mirrors import fetch_commits
from benchmarks.building.wheels import BadWheel, install_wheels, unpack
from benchmarks.commands import compare
from benchmarks.commands.client import Api, open_api
from benchmarks.config.reading import ProjectFile, validate
from benchmarks.errors import UsageError
from benchmarks.git import GitError, Repository
from benchmarks.processes.process_group import MachineFault
from benchmarks.processes.process_tree import Stalled
from benchmarks.records.reproduction import Reproduction

_PIP = '"$PACELINE_PYTHON" -m pip install --quiet --no-deps --target "$PACELINE_OUTPUT" .'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="from the comment, or from the run's page")
    add("--case", action="append", default=[], help="measure only this case (repeatable)")
    add("--suite", action="append", default=[], help="measure only this suite (repeatable)")
    add("--head", metavar="SIDE", help="in place of the run's, such as a folder with your fix")
    add("--base", metavar="SIDE", help="in place of the run's")
    add("--python", help="an interpreter that has the project's dependencies; default: this one")
    add("--budget-minutes", type=float, metavar="N", help="default: the project's")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(args: argparse.Namespace) -> int:
    site, found, _ = args.url.partition("/api/v1/")
    if not found or "/reproduction" not in args.url:
        raise UsageError("give the address that the comment or the run's page has for this command")
    with open_api(site) as api, tempfile.TemporaryDirectory() as folder:
        try:
            told = Reproduction.model_validate(api.ask("GET", args.url))
            return _measure(told, api, Path(folder), args)
        except ValidationError:
            raise UsageError("the server is newer than this command; upgrade Paceline") from None
        except (BadWheel, GitError, MachineFault, Stalled) as error:
            raise UsageError(str(error)) from None


def _measure(told: Reproduction, api: Api, folder: Path, args: argparse.Namespace) -> int:
    subject = told.configuration["subject"] | ({"python": args.python} if args.python else {})
    tables = told.configuration | {"repository": told.repository, "subject": subject}
    for each in told.left_out:
        _say(f"Left out: {each}.")
    wanted = [side for side in ("head", "base") if not getattr(args, side)]
    repository = Repository(Path.cwd())
    if not (sides := _wheels(told, wanted, api, folder, args.python)) and wanted:
        sides = {side: getattr(told, side) for side in wanted}
        repository = _repository_with(told, list(sides.values()))
        if told.builds_itself:
            _guess_build(subject, repository, told.base)
    if subject.get("build") and args.head and Path(args.head).is_dir():
        _say(
            "A folder is imported as it is. To have your fix built, commit it and give --head HEAD."
        )
    config, files = validate(tables, told.suite_files.__getitem__)
    options = argparse.ArgumentParser()
    compare.add_arguments(options)
    given = options.parse_args(["--head=", "--base=", "--always-measure", "--config=-"])
    vars(given).update(vars(args) | sides)
    return compare.compare(ProjectFile("", config, files), repository, given)


def _wheels(
    told: Reproduction, sides: list[str], api: Api, folder: Path, python: str | None
) -> dict[str, str]:
    """A folder with each side's installed wheel, or nothing if CI's are gone or do not fit."""
    urls = {side: api.ask("GET", told.wheels[side])["url"] for side in sides if told.wheels}
    try:
        for side, url in urls.items():
            if not url:
                raise BadWheel(f"that of {side} has expired")
            _say(f"Downloading CI's build of {side}.")
            download(url, archive := folder / f"{side}.zip", threading.Event())
            unpack(archive, artifact := folder / f"{side}-artifact")
            install_wheels(artifact, folder / side, inspect_interpreter(python).version)
    except (BadWheel, InterpreterError) as problem:
        _say(f"CI's builds cannot be used here ({problem}), so the commits are built.")
        return {}
    return {side: str(folder / side) for side in urls}


def _repository_with(told: Reproduction, commits: list[str]) -> Repository:
    clone, url = Repository(Path.cwd()), told.repository
    if all(map(clone.resolve, commits)):
        return clone
    with contextlib.suppress(GitError):  # its own remote has the author's credentials
        origin = clone.run("remote", "get-url", "origin")
        if clone.resolve(told.base):
            return fetch_commits(origin, commits, told.refs, threading.Event())
    _say(f"Fetching the commits from {url}.")
    return fetch_commits(url, commits, told.refs, threading.Event())


def _guess_build(subject: dict[str, str], repository: Repository, commit: str) -> None:
    subject.pop("import_path", None)
    if any(repository.has_file(commit, name) for name in ("pyproject.toml", "setup.py")):
        subject["build"] = _PIP
    how = "installed with pip" if "build" in subject else "imported as they are"
    _say(f"The project publishes no build command (builds.local), so the commits are {how}.")


def _say(line: str) -> None:
    print(line, file=sys.stderr)
