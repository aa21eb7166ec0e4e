"""Turns uploaded results into history. A point is the median of all results that count for it."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from django.db import connection
from django.utils import timezone

from benchmarks.formats.units import PASS
from benchmarks.grouping import groups
from dashboard.services.results.history import NewPoint, put_points, remove_points
from dashboard.services.results.rechecking import mark_voided
from dashboard.storage.projects.models import Commit, Project
from dashboard.storage.results.models import Series
from dashboard.storage.sql import among, batches, find, locking, one_of, select
from dashboard.storage.uploads.models import UploadedResult, counts_in_history

# What one transaction takes on, so that others never wait long for the database.
RESULTS_A_STEP = 5000
COMMITS_A_STEP = 256
_PAUSE_SECONDS = 0.03
Values = dict[tuple[int, str, str], list[tuple[float, bool]]]  # by series, commit and segment


def let_others_write() -> None:
    """SQLite has no queue of writers: one that waits gets its turn only in a pause."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(_PAUSE_SECONDS)


def steps(series_by_commit: Mapping[str, Collection[int]]) -> Iterator[tuple[list[int], list[str]]]:
    """Series and commits, a step's worth at a time. A series' neighbouring points go together."""
    for shas in batches(list(series_by_commit), COMMITS_A_STEP):
        counts = Counter(series for sha in shas for series in series_by_commit[sha])
        for some in groups(sorted(counts), counts.__getitem__, RESULTS_A_STEP):
            yield some, list(shas)


def lock_commits(project: Project, dates: Mapping[str, datetime | None]) -> dict[str, Commit]:
    """Lock the commits' rows against a concurrent poll, creating those that are not known yet."""
    shas = sorted(dates)
    wanted = f"project_id = %s AND sha {one_of(shas)} ORDER BY sha{locking()}"
    if len(found := find(Commit, wanted, project.pk, *shas)) < len(shas):
        waiting = [
            Commit(project=project, sha=sha, committed_at=dates[sha] or timezone.now())
            for sha in shas
        ]
        Commit.objects.bulk_create(waiting, ignore_conflicts=True)
        found = find(Commit, wanted, project.pk, *shas)
    return {commit.sha: commit for commit in found}


def update_points(
    series: Collection[int], commits: Mapping[str, Commit], *, after_void: bool = False
) -> int:
    """Make the points of these series at these locked commits follow from the results that count.

    Returns how many are left alone because a worker measured them.
    """
    results = UploadedResult.objects.filter(sha__in=commits, series__in=series, upload__pull_key="")
    counted = results.annotate(counts=counts_in_history())
    values: Values = defaultdict(list)
    columns = ("series", "sha", "segment", "value", "imported", "counts")
    for number, sha, segment, value, imported, counts in counted.values_list(*columns):
        if value is not None:
            values[number, sha, segment] += [(value, bool(imported))] if counts else []
    return write_points(values, commits, after_void=after_void)


def write_points(values: Values, commits: Mapping[str, Commit], *, after_void: bool = False) -> int:
    """Store each key's median, or delete its point if it has no values. As `update_points`."""
    shas = {commit.pk: sha for sha, commit in commits.items()}
    rows = select(
        "SELECT series_id, commit_id, segment, id, run_id, value, imported FROM results_point "
        f"WHERE series_id {among({key[0] for key in values})} AND commit_id {among(shas)}"
    )
    stored = {(series, shas[commit], segment): rest for series, commit, segment, *rest in rows}
    fresh, lost, measured = [], [], 0
    repeated = {key[0] for key, own in values.items() if len(own) > 1}
    checks = (
        {*Series.objects.filter(pk__in=repeated, unit=PASS).values_list("pk", flat=True)}
        if repeated
        else set()
    )
    for key, own in values.items():
        (series, sha, segment), (number, run, *held) = key, stored.get(key, (None, None))
        if run:
            measured += 1
        elif own:
            value, imported = own[0] if len(own) == 1 else _typical(own, is_check=series in checks)
            if held != [value, imported]:
                fresh.append(NewPoint(series, commits[sha], segment, value, imported=imported))
        elif number:
            lost.append((number, series, commits[sha].place))
    put_points(fresh)
    remove_points(lost)
    if after_void:
        mark_voided((each.series, each.commit.place) for each in fresh)
    return measured


def median(values: Sequence[float]) -> float:
    """The median, computed so that it cannot overflow as a sum of two values can."""
    low, high = statistics.median_low(values), statistics.median_high(values)
    return low + (high - low) / 2


def _typical(results: Sequence[tuple[float, bool]], *, is_check: bool) -> tuple[float, bool]:
    """The value, and whether it is imported. A check passes only if it always does."""
    values = [value for value, _ in results]
    return min(values) if is_check else median(values), all(imported for _, imported in results)
