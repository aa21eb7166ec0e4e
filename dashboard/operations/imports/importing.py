"""Imports a project's exports, parents first. Doing it again stores nothing twice."""

from collections.abc import Callable, Sequence
from functools import partial

from django.db import DataError

from benchmarks.errors import UsageError
from dashboard.operations.imports.alerts import import_alerts
from dashboard.operations.imports.files import ExportFile, blaming
from dashboard.operations.imports.pulls import import_pulls
from dashboard.operations.imports.results import import_results
from dashboard.operations.imports.runs import RunImporter
from dashboard.operations.imports.tally import RowTally
from dashboard.operations.imports.uploads import UploadImporter
from dashboard.services.audit import COMMAND_LINE
from dashboard.storage.locks import exclusive
from dashboard.storage.projects.models import Project, Refresh


def import_exports(
    project: Project, files: Sequence[ExportFile], say: Callable[[str], object]
) -> bool:
    """Say what became of each file. Returns False if rows wait for a table that was not given."""
    tables = {each.table for each in files}
    runs, uploads = RunImporter(project), UploadImporter(project, has_results="uploaded" in tables)
    importers: dict[str, Callable[[ExportFile, RowTally], None]] = {
        "pulls": partial(import_pulls, project),
        "runs": runs.import_runs,
        "cases": runs.import_cases,
        "launches": runs.import_launches,
        "uploads": uploads.read_uploads,
        "uploaded": uploads.import_uploaded,
        "results": partial(import_results, project),
        "alerts": partial(import_alerts, project),
    }
    tallies, untold = [RowTally() for _ in files], []
    with exclusive(f"import {project.pk}") as is_ours, Refresh.suppressed():
        if not is_ours:
            raise UsageError(f"another import into {project} is under way")
        for file, tally in zip(files, tallies, strict=True):
            with blaming(file.path):
                try:
                    importers[file.table](file, tally)
                except DataError as error:
                    cause = str(error).partition("\n")[0]
                    raise UsageError(f"the database refuses one of its values: {cause}") from None
            untold.append((file, tally))
            if file.table != "uploads" or "uploaded" not in tables:  # they are stored together
                for each, fate in untold:
                    say(f"{each.path} ({each.table}): {fate}")
                untold.clear()
    if any(each.stored for each in tallies):
        COMMAND_LINE.did(project, f"Imported the exports {', '.join(sorted(tables))}")
    return not any(each.is_incomplete for each in tallies)
