"""Stores an upload's results. What an earlier upload holds for a commit is not stored twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Count

from dashboard.storage.sql import among, insert_rows, one_of, select
from dashboard.storage.uploads.models import Repeat, Upload, UploadedResult


class NewResult(NamedTuple):
    series: int
    segment: str
    value: float | None
    samples: Sequence[float]
    broken: str
    imported: bool


def keep_results(upload: Upload, by_commit: Mapping[str, Iterable[NewResult]]) -> None:
    rows = ((upload.pk, sha, *each) for sha, own in by_commit.items() for each in own)
    insert_rows(UploadedResult, ("upload", "sha", *NewResult._fields), rows)


def keep_history(upload: Upload, by_commit: Mapping[str, Sequence[NewResult]]) -> tuple[int, bool]:
    """Store all of an upload's results for some commits, whose rows the caller has locked.

    Returns how many an earlier upload holds too, and whether they are the only ones of their series
    there. What this upload holds already is skipped, so one that was cut off can go on.
    """
    series = {each.series for own in by_commit.values() for each in own}
    where = f"WHERE sha {one_of(by_commit)} AND series_id"
    # Usually there are none, and this asks the planner far less than the join does.
    anything = f"SELECT 1 FROM uploads_uploadedresult {where} BETWEEN %s AND %s LIMIT 1"
    rows = select(anything, *by_commit, min(series), max(series)) and select(
        "SELECT sha, upload_id, series_id, segment, value, r.broken, r.imported "
        "FROM uploads_uploadedresult r JOIN uploads_upload u ON u.id = upload_id "
        f"{where} {among(series)} AND pull_key = ''",
        *by_commit,
    )
    earlier: dict[tuple[str, int], Counter[tuple[object, ...]]] = defaultdict(Counter)
    for sha, number, *content, imported in rows:
        earlier[sha, number][(*content, bool(imported))] += 1
    originals = _originals(upload, by_commit, earlier) if earlier else {}
    repeats = [Repeat(upload=upload, original_id=at, sha=sha) for sha, at in originals.items()]
    Repeat.objects.bulk_create(repeats, ignore_conflicts=True)
    fresh = {}
    for sha in by_commit.keys() - originals.keys():
        held = {content[:2] for content in earlier.get((sha, upload.pk), ())}
        fresh[sha] = [each for each in by_commit[sha] if each[:2] not in held]
    keep_results(upload, {sha: fresh[sha] for sha in by_commit if sha in fresh})
    return sum(len(by_commit[sha]) for sha in originals), not earlier


def _originals(
    upload: Upload,
    by_commit: Mapping[str, Sequence[NewResult]],
    earlier: Mapping[tuple[str, int], Counter[tuple[object, ...]]],
) -> dict[str, int]:
    """For each commit, the upload that has these results for it and no others, if there is one."""
    ours = {
        sha: Counter(
            (each.series, each.segment, each.value, each.broken, each.imported) for each in own
        )
        for sha, own in by_commit.items()
        if (sha, upload.pk) not in earlier
    }
    alike = {(sha, number) for (sha, number), held in earlier.items() if held == ours.get(sha)}
    theirs = UploadedResult.objects.filter(sha__in={sha for sha, _ in alike})
    sizes = theirs.values_list("sha", "upload").annotate(Count("pk")).order_by("-upload")
    return {
        sha: number
        for sha, number, size in sizes
        if (sha, number) in alike and size == len(by_commit[sha])
    }
