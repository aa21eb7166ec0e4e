"""Stores finished runs with their cases and launches, where only pages and exports look."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TypeVar

from django.db import transaction

from benchmarks.formats.readings import UnreadableResults
from benchmarks.records.verdict import rank_of
from benchmarks.reports import figures
from dashboard.operations.imports.files import ONE_SERVER, ExportFile
from dashboard.operations.imports.run_rows import CaseOfRun, LaunchOfRun, RunRow
from dashboard.operations.imports.tally import RowTally
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, ImportedCase, ImportedLaunch, Run

_IDENTITY = ("kind", "pool", "head", "base", "created_at")  # ids differ from server to server
_Child = TypeVar("_Child", CaseOfRun, LaunchOfRun)
_Stored = TypeVar("_Stored", ImportedCase, ImportedLaunch)


class RunImporter:
    """A RunImporter remembers which run each exported id stands for."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._stored = Run.with_imported.filter(project=project)
        self._imported: dict[int, int] = {}
        self._own: set[int] = set()  # this server measured them, so it has all of them
        self._unfinished: set[int] = set()
        self._has_read_runs = False
        self._identities: dict[int, int] = {}  # hashed, by exported id

    def import_runs(self, file: ExportFile, tally: RowTally) -> None:
        self._has_read_runs = True
        pulls = dict(self._project.pull_requests.values_list("key", "pk"))
        seen: set[int] = set()
        for batch in file.batches(RunRow):
            stored = self._stored.filter(created_at__in=[r.created_at for _, r in batch])
            known = {
                _identity(run): run
                for run in stored.filter(head__in={row.head for _, row in batch})
            }
            new: list[tuple[RunRow, Run]] = []
            for line, row in batch:
                key = hash(_identity(row))
                if self._identities.setdefault(row.id, key) != key:
                    raise UnreadableResults(f"another run has the id {row.id}; {ONE_SERVER}", line)
                if key in seen:
                    tally.leave_out("another has the same commits and the very same time", line)
                elif run := known.get(_identity(row)):
                    self._remember(row, run)
                    tally.known += 1
                elif row.state in UNFINISHED:
                    self._unfinished.add(row.id)
                    tally.leave_out("it had not finished", line)
                elif row.pull_request and row.pull_request not in pulls:
                    tally.lacks("the project lacks its pull request", "pulls", line)
                else:
                    new.append((row, self._unsaved(row, pulls.get(row.pull_request or ""))))
                seen.add(key)
            with transaction.atomic():
                runs = Run.with_imported.bulk_create(run for _, run in new)
                for row, run in new:
                    run.created_at = row.created_at  # which creating it has overwritten
                    self._remember(row, run)
                Run.with_imported.bulk_update(runs, ["created_at"])
            tally.stored += len(new)

    def import_cases(self, file: ExportFile, tally: RowTally) -> None:
        seen: Counter[tuple[int, str]] = Counter()  # a run may have several results of one case
        for batch in self._with_runs(file, CaseOfRun, tally):
            cases = []
            for run, row in batch:
                seen[run, row.case] += 1
                record = row.model_dump(mode="json", exclude={"run"})
                turn = seen[run, row.case]
                cases.append(ImportedCase(run_id=run, case=row.case, turn=turn, record=record))
            with transaction.atomic():
                _add(ImportedCase, cases, tally)
                _sum_up({run for run, _ in batch})

    def import_launches(self, file: ExportFile, tally: RowTally) -> None:
        for batch in self._with_runs(file, LaunchOfRun, tally):
            launches = [
                ImportedLaunch(
                    run_id=run,
                    uid=row.launch["id"],
                    samples=row.launch,
                    **row.model_dump(include={"worker", "created_at", "voided"}),
                )
                for run, row in batch
            ]
            _add(ImportedLaunch, launches, tally)

    def _unsaved(self, row: RunRow, pull: int | None) -> Run:
        return Run(
            project=self._project,
            configuration_id=self._project.configuration_id,
            pull_request_id=pull,
            exported_as=row.id,
            trusted=False,
            priority=Run.Priority.IDLE,
            **row.model_dump(exclude={"id", "pull_request"}),
        )

    def _remember(self, row: RunRow, run: Run) -> None:
        if run.imported:
            self._imported[row.id] = run.pk
        else:
            self._own.add(row.id)

    @cached_property
    def _imported_before(self) -> dict[int, int]:
        """The runs of earlier commands, without those whose id several servers have used."""
        rows = self._stored.exclude(exported_as=None).values_list("exported_as", "pk")
        uses = Counter(number for number, _ in rows)
        return {number: run for number, run in rows if number is not None and uses[number] == 1}

    def _with_runs(
        self, file: ExportFile, model: type[_Child], tally: RowTally
    ) -> Iterator[list[tuple[int, _Child]]]:
        """Batches of the rows that belong to an imported run, each with that run's id."""
        runs = self._imported if self._has_read_runs else self._imported_before
        for batch in file.batches(model):
            placed = []
            for line, row in batch:
                if row.run in runs:
                    placed.append((runs[row.run], row))
                elif row.run in self._own:
                    tally.known += 1
                elif row.run in self._unfinished:
                    tally.leave_out("its run had not finished", line)
                else:
                    tally.lacks("its run has not been imported", "runs", line)
            yield placed


def _identity(run: Run | RunRow) -> tuple[object, ...]:
    return tuple(getattr(run, name) for name in _IDENTITY)


def _add(model: type[_Stored], rows: list[_Stored], tally: RowTally) -> None:
    """Store the rows that are new, as their table's unique key tells."""
    siblings = model.objects.filter(run__in={row.run_id for row in rows})
    before = siblings.count()
    model.objects.bulk_create(rows, ignore_conflicts=True)
    added = siblings.count() - before
    tally.stored += added
    tally.known += len(rows) - added


def _sum_up(runs: Collection[int]) -> None:
    """Give the runs what lists show: their worst case, and where they were measured."""
    by_run = defaultdict(list)
    for case in ImportedCase.objects.filter(run__in=runs).order_by("pk"):
        by_run[case.run_id].append(case)
    for run, cases in by_run.items():
        worst = min(cases, key=lambda each: rank_of(each.record["verdict"]))
        time, reason = worst.time, worst.record["reason"]
        is_told_by_time = time and time.verdict == worst.record["verdict"]
        summary = {
            "case": worst.case,
            "gist": figures.change(time) if is_told_by_time else reason,
            "devices": sorted({each.record["device"] for each in cases}),
        }
        Run.with_imported.filter(pk=run).update(worst=summary)
