"""Add, change, show, rename, archive or delete a project, or import its exports."""

import argparse
import functools
import itertools
import sys
from pathlib import Path

from benchmarks.config.plans import count_run_cases
from benchmarks.config.reading import read_project_file
from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.forges.polling import poll
from dashboard.operations.imports.files import find_exports
from dashboard.operations.imports.importing import import_exports
from dashboard.services import projects
from dashboard.services.audit import COMMAND_LINE
from dashboard.services.configuration import apply_project, differences, summarise_changes
from dashboard.services.errors import Declined
from dashboard.storage.projects.models import Project

_ACTIONS = {
    "show": "print a project's TOML",
    "history": "print the versions of its configuration, each as a difference",
    "revert": "apply an earlier version again",
    "rename": "rename it; its old addresses keep working",
    "archive": "stop polling and measuring it, and keep its pages",
    "unarchive": "bring an archived project back",
    "delete": "delete it with all its results",
    "import": "add the API's exports to it: any of the tables, as CSV or JSON, in any order",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    apply = actions.add_parser("apply", help="create or update a project from its TOML file")
    apply.add_argument("file", type=Path)
    named = {action: actions.add_parser(action, help=text) for action, text in _ACTIONS.items()}
    for each in named.values():
        each.add_argument("name")
    named["show"].add_argument("--version", type=int, help="default: the present one")
    named["revert"].add_argument("version", type=int)
    named["rename"].add_argument("new_name")
    named["delete"].add_argument("--confirm", metavar="NAME", default="", help="its name again")
    named["import"].add_argument("files", nargs="+", type=Path, metavar="FILE_OR_FOLDER")


def run(args: argparse.Namespace) -> int:
    try:
        if args.action == "apply":
            _apply(args.file)
        elif args.action == "import":
            return _import(args.name, args.files)
        else:
            migrate()
            print(_act(Project.named(args.name) or find_project(args.name), args).rstrip("\n"))
    except Declined as refusal:
        raise UsageError(str(refusal)) from None
    return 0


def _act(project: Project, args: argparse.Namespace) -> str:
    match args.action:
        case "show":
            wanted = project.versions.filter(version=args.version or project.configuration.version)
            if not (version := wanted.first()):
                raise Declined(f"{project} has no version {args.version}")
            return version.text
        case "history":
            versions = [None, *project.versions.order_by("version")]
            return "\n\n".join(
                f"Version {new.version}, {new.created_at:%Y-%m-%d %H:%M} UTC {new.actor}\n"
                + "\n".join(differences(old, new))
                for old, new in itertools.pairwise(versions)
                if new
            )
        case "revert":
            return projects.revert(COMMAND_LINE, project, args.version)
        case "rename":
            return projects.rename(COMMAND_LINE, project, args.new_name)
        case "delete" if not args.confirm:
            raise Declined(f"this deletes all its results for good; add --confirm {project}")
        case "delete":
            return projects.delete(COMMAND_LINE, project, args.confirm)
    return projects.archive(COMMAND_LINE, project, archived=args.action == "archive")


def _apply(path: Path) -> None:
    file = read_project_file(path)
    config = file.config
    if config.repository.startswith("/") and not Path(config.repository).exists():
        raise UsageError(
            f"{path}: repository: there is nothing at {config.repository}; "
            "give a URL, or a path from this file's folder"
        )
    migrate()
    project, outcome = apply_project(file)
    print(
        f"Project {project} {outcome}. Suites: {', '.join(config.suites)}; "
        f"cases: {count_run_cases(config)}; pools: {', '.join(config.pools)}."
    )
    replaced = project.versions.filter(version=project.configuration.version - 1).first()
    if outcome == "updated" and replaced:
        print(f"Changed: {summarise_changes(replaced, project.configuration)}.")
        if replaced.actor not in ("", COMMAND_LINE.name):
            print(
                f"This replaces version {replaced.version}, which {replaced.actor} applied in the "
                f"browser. `paceline project revert {project} {replaced.version}` brings it back.",
                file=sys.stderr,
            )


def _import(name: str, paths: list[Path]) -> int:
    files, others = find_exports(paths)
    for path in others:
        print(f"note: {path} is left out, as it is not an export", file=sys.stderr)
    migrate()
    project = find_project(name)
    if not project.tip and any(each.table == "alerts" for each in files):
        require_poll(project)  # alerts are found along the order of the commits
    try:
        return 0 if import_exports(project, files, functools.partial(print, flush=True)) else 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise


def require_poll(project: Project) -> None:
    poll(project, wait=True)
    project.refresh_from_db()
    if not project.tip:
        raise UsageError(f"the repository has not been read yet. {project.poll_error}")


def find_project(name: str | None) -> Project:
    """The named project, or without a name the only one."""
    real = Project.objects.filter(synthetic=False)
    if name is None and len(active := Project.active()) == 1:
        return active[0]
    if name and (project := Project.named(name)) and not project.synthetic:
        return project
    if not real:
        raise UsageError("there is no project yet; add one with `paceline project apply FILE`")
    problem = f"there is no project {name!r}" if name else "name a project"
    raise UsageError(f"{problem}; choose from {', '.join(map(str, real))}")
