"""Check credentials, permissions, broker, workers and the docs host. Exit status 1 on a fault.

With --gpu it checks this machine's GPU instead; see `paceline doctor --gpu --help`.
"""

import argparse
from collections.abc import Iterator

from dashboard.commands.database import migrate
from dashboard.forges.interface import Diagnosis
from dashboard.forges.registry import forge_of
from dashboard.operations.doctor import check_installation, check_project
from dashboard.storage.projects.models import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no options. With --gpu, `paceline.cli` runs another module, which needs no Django."""


def run(args: argparse.Namespace) -> int:
    migrate()
    faults = 0
    for finding in _findings():
        faults += finding.level == "fault"
        print(f"{finding.level:<6} {finding.subject}: {finding.text}", flush=True)
        if finding.mend:
            print(f"       -> {finding.mend}")
    return int(faults > 0)


def _findings() -> Iterator[Diagnosis]:
    yield from check_installation()
    if not (projects := Project.objects.filter(synthetic=False)):
        yield Diagnosis("note", "projects", "there is none", "paceline project apply FILE")
    for project in projects:
        yield from check_project(project)
        yield from forge_of(project).diagnose(project)
