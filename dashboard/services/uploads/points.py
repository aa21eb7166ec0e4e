"""Turns uploaded results into history. A point is the median of all that was uploaded for it."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from django.utils import timezone

from benchmarks.formats.readings import Reading
from dashboard.services.results.history import NewPoint, put_points
from dashboard.storage.projects.models import Commit, Project
from dashboard.storage.sql import among, find, insert_rows, locking, one_of, select
from dashboard.storage.uploads.models import UploadedResult

_AT_ONCE = 400
_COLUMNS = ("upload", "series", "sha", "segment", "value", "samples", "broken")
_Item = TypeVar("_Item")
_Key = tuple[int, str, str]  # series, commit and segment


class IncomingResult(NamedTuple):
    upload: int
    series: int
    sha: str
    reading: Reading

    @property
    def key(self) -> _Key:
        return self.series, self.sha, self.reading.segment


def batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    for start in range(0, len(items), _AT_ONCE):
        yield items[start : start + _AT_ONCE]


def lock_commits(project: Project, dates: Mapping[str, datetime | None]) -> dict[str, Commit]:
    """Lock the commits' rows against a concurrent poll, creating those that are not known yet."""
    commits: dict[str, Commit] = {}
    for batch in batches(sorted(dates)):
        wanted = f"project_id = %s AND sha {one_of(batch)} ORDER BY sha{locking()}"
        if len(found := find(Commit, wanted, project.pk, *batch)) < len(batch):
            waiting = [
                Commit(project=project, sha=sha, committed_at=dates[sha] or timezone.now())
                for sha in batch
            ]
            Commit.objects.bulk_create(waiting, ignore_conflicts=True)
            found = find(Commit, wanted, project.pk, *batch)
        commits |= {commit.sha: commit for commit in found}
    return commits


def keep_rows(rows: Sequence[IncomingResult]) -> None:
    cells = ((*place, it.segment, it.value, it.samples, it.broken) for *place, it in rows)
    insert_rows(UploadedResult, _COLUMNS, cells)


def add_points(
    project: Project, rows: Sequence[IncomingResult], commits: Mapping[str, Commit]
) -> int:
    """Store uploaded results and update their points. Returns how many changed nothing."""
    shas = {commit.pk: sha for sha, commit in commits.items()}
    stored = select(
        "SELECT series_id, commit_id, segment, value, run_id FROM results_point "
        f"WHERE commit_id {among(shas)}"
    )
    known = {(series, shas[commit], segment): value for series, commit, segment, value, _ in stored}
    measured = {
        (series, shas[commit], segment) for series, commit, segment, _, run in stored if run
    }
    # A commit whose values all stand already comes from an export, or from a file that has grown.
    renewed = {row.sha for row in rows if row.key in known and known[row.key] != row.reading.value}
    kept = [row for row in rows if row.key not in known or row.sha in renewed]
    values = counted_values(project, commits) if known else defaultdict(list)
    changed: dict[_Key, bool] = {}
    for row in kept:
        if row.reading.value is not None and row.key not in measured:
            values[row.key].append(row.reading.value)
            changed[row.key] = row.reading.imported
    keep_rows(kept)
    put_points(
        [
            NewPoint(key[0], commits[key[1]], key[2], median(values[key]), imported=imported)
            for key, imported in changed.items()
        ]
    )
    return len(rows) - sum(row.key not in measured for row in kept)


def counted_values(project: Project, shas: Collection[str]) -> defaultdict[_Key, list[float]]:
    results = UploadedResult.objects.filter(
        sha__in=shas, upload__project=project, upload__pull_key="", upload__void=None
    )
    values = defaultdict(list)
    for series, sha, segment, value in results.values_list("series", "sha", "segment", "value"):
        if value is not None:
            values[series, sha, segment].append(value)
    return values


def median(values: list[float]) -> float:
    """The median, computed so that it cannot overflow as a sum of two values can."""
    low, high = statistics.median_low(values), statistics.median_high(values)
    return low + (high - low) / 2
