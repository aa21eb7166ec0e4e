"""Add, change or show a project."""

import argparse
from pathlib import Path

from benchmarks.config.plans import count_run_cases
from benchmarks.config.reading import read_project_file
from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.forges.polling import poll
from dashboard.services.configuration import apply_project
from dashboard.storage.projects.models import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    apply = actions.add_parser("apply", help="create or update a project from its TOML file")
    apply.add_argument("file", type=Path)
    actions.add_parser("show", help="print a project's TOML").add_argument("name")


def run(args: argparse.Namespace) -> int:
    if args.action == "show":
        migrate()
        print(find_project(args.name).configuration.text, end="")
        return 0
    file = read_project_file(args.file)
    config = file.config
    if config.repository.startswith("/") and not Path(config.repository).exists():
        raise UsageError(
            f"{args.file}: repository: there is nothing at {config.repository}; "
            "give a URL, or a path from this file's folder"
        )
    migrate()
    project, outcome = apply_project(file)
    print(
        f"Project {project} {outcome}. Suites: {', '.join(config.suites)}; "
        f"cases: {count_run_cases(config)}; pools: {', '.join(config.pools)}."
    )
    return 0


def require_poll(project: Project) -> None:
    poll(project, wait=True)
    project.refresh_from_db()
    if not project.tip:
        raise UsageError(f"the repository has not been read yet. {project.poll_error}")


def find_project(name: str | None) -> Project:
    """The named project, or without a name the only one."""
    projects = {project.name: project for project in Project.objects.filter(synthetic=False)}
    if name is None and len(projects) == 1:
        return projects.popitem()[1]
    if name in projects:
        return projects[name]
    if not projects:
        raise UsageError("there is no project yet; add one with `paceline project apply FILE`")
    problem = f"there is no project {name!r}" if name else "name a project"
    raise UsageError(f"{problem}; choose from {', '.join(projects)}")
