"""Writes points, and reads a branch's history back as arrays.

Points are the truth. Blocks hold a packed copy in branch order, so that a chart or an alert check
reads a few rows in place of thousands. Writers hold the series' row locks.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from django.db import connection, transaction
from django.utils import timezone
from numpy.typing import NDArray

from dashboard.services.results.joins import joined_into, roots_of
from dashboard.services.results.rechecking import mark_voided
from dashboard.storage.projects.models import Commit
from dashboard.storage.results.models import Block, Point, Series
from dashboard.storage.sql import among, batches, insert_rows, join_bytes, locking, select

BLOCK_POSITIONS = 256
# Stored. Changing it needs a migration that packs all blocks again.
RECORD = np.dtype([("position", "<i4"), ("value", "<f8"), ("segment", "<u4"), ("imported", "?")])
Points = NDArray[np.void]
NO_POINTS: Points = np.empty(0, RECORD)
_Row = tuple[int, int | None, float, str, bool]  # series, position, value, segment, imported
_POINTS_AT_ONCE = 100_000


def segment_number(segment: str) -> int:
    return zlib.crc32(segment.encode())


class NewPoint(NamedTuple):
    series: int
    commit: Commit
    segment: str
    value: float
    run: int | None = None
    imported: bool = False
    proven_change: float | None = None


@transaction.atomic(savepoint=False)
def put_points(points: Sequence[NewPoint], *, on_release_branch: bool = False) -> None:
    """Store points, replacing any others of the same series, commit and segment."""
    if not points:
        return
    ends, joined = _lock({point.series for point in points})
    rows = ((point.series, point.commit.pk, *point[2:]) for point in points)
    insert_rows(Point, NewPoint._fields, rows, identity=3)
    if on_release_branch:  # its history is short
        repack(list(ends))
        return
    if joined:
        repack(joined, min(point.commit.place for point in points if point.series in joined))
    fresh = _by_block(
        (point.series, point.commit.position, point.value, point.segment, point.imported)
        for point in points
        if point.commit.position and point.series not in joined
    )
    if not fresh:
        return
    if all(new["position"][0] > (ends[series] or 0) for (series, _), new in fresh.items()):
        _save(fresh, append=True)  # the usual case: all points are newer
    else:
        _save(_merged(fresh))
    spans: dict[int, list[int]] = defaultdict(list)
    for (series, _), new in fresh.items():
        spans[series] += new["position"].tolist()
    alike = defaultdict(list)
    for series, positions in spans.items():
        alike[min(positions), max(positions)].append(series)
    for (first, last), same in alike.items():
        _mark(same, first, last)


@transaction.atomic(savepoint=False)
def repack(series: Collection[int], start: int = 0) -> None:
    """Rebuild the blocks from position `start` on, after points were deleted or commits moved."""
    roots = roots_of(series)
    members = joined_into({*roots.values()})
    ends, joined = _lock({each for own in members.values() for each in own})
    released = Series.objects.filter(pk__in=members).exclude(branch="").in_bulk()
    first_block = start // BLOCK_POSITIONS
    Block.objects.filter(series__in=members, number__gte=first_block).delete()
    Block.objects.filter(series__in=[*released, *joined]).delete()
    Series.objects.filter(pk__in=ends).update(last_position=None)
    _mark(joined, 0, None)
    longest = max((end or 0 for end in ends.values()), default=0) - first_block * BLOCK_POSITIONS
    for some in batches(sorted(members), max(1, _POINTS_AT_ONCE // max(longest, BLOCK_POSITIONS))):
        own = {each: root for root in some if root not in released for each in members[root]}
        rows = [*_rows(own, first_block * BLOCK_POSITIONS)]
        rows += [row for root in some if root in released for row in _release_rows(released[root])]
        _save(blocks := _by_block(rows))
        lasts = {root: int(blocks[root, number]["position"][-1]) for root, number in sorted(blocks)}
        alike = defaultdict(list)
        for root in some:
            alike[lasts.get(root) or _last_position(root)].append(root)
        for last, same in alike.items():
            _mark(same, start, last)


def remove_points(points: Sequence[tuple[int, int, int]]) -> None:
    """Delete points that were voided, each given by its id, its series and its position."""
    if not points:
        return
    numbers, series, positions = zip(*points, strict=True)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM results_point WHERE id {among(numbers)}")
    repack({*series}, max(1, min(positions)))
    mark_voided(zip(series, positions, strict=True))


def _rows(roots: Mapping[int, int], first: int) -> Iterable[_Row]:
    """The points from position `first` on, under their roots. `roots` has the preferred first."""
    rank = {each: at for at, each in enumerate(roots)}
    rows = select(
        "SELECT series_id, position, value, segment, imported FROM results_point point "
        "JOIN projects_commit c ON c.id = commit_id "
        f"WHERE series_id {among(roots)} AND position >= {first:d} ORDER BY point.id"
    )
    if all(each == root for each, root in roots.items()):
        return rows
    rows.sort(key=lambda row: -rank[row[0]])
    under_roots: list[Any] = [(roots[series], *rest) for series, *rest in rows]
    return {(row[0], row[1], row[3]): row for row in under_roots}.values()


def _last_position(series: int) -> int | None:
    newest = Block.objects.filter(series=series).order_by("-number").first()
    return int(np.frombuffer(newest.packed, RECORD)["position"][-1]) if newest else None


def _release_rows(series: Series) -> list[_Row]:
    """A release branch's points, after those of the default branch that lead up to its fork."""
    same = ("project", "case", "metric", "unit", "framework", "testbed")
    twins = Series.objects.filter(
        branch__in=["", series.branch], **{name: series.serializable_value(name) for name in same}
    )
    points = Point.objects.filter(series__in=twins, commit__release_branches__name=series.branch)
    rows = points.order_by("-series__branch", "pk").values_list(
        "commit__depth", "value", "segment", "imported"
    )
    return list({(row[0], row[2]): (series.pk, *row) for row in rows}.values())


def read_points(
    series: Collection[int], first: int = 0, last: int | None = None, *, outlined: bool = False
) -> dict[int, Points]:
    """Each series' points from position `first` to `last`, in branch order; see `outlines.py`."""
    column, blocks = (
        "COALESCE(outline, packed)" if outlined else "packed",
        _blocks(series, first, last),
    )
    query = f"SELECT CAST(series_id AS BIGINT), {column} {blocks} ORDER BY series_id, number"
    if outlined and connection.vendor == "postgresql":  # they are small and many
        whole = f"string_agg({column}, '' ORDER BY number)"
        query = f"SELECT CAST(series_id AS BIGINT), {whole} {blocks} GROUP BY series_id"
    joined = join_bytes(query)
    found = {}
    for one in series:
        points = np.frombuffer(joined[one], RECORD)
        positions = points["position"]
        end = len(points) if last is None else np.searchsorted(positions, last, "right")
        found[one] = points[np.searchsorted(positions, first) : end]
    return found


def read_with_lead(
    starts: Mapping[int, int], lead: int, last: int | None = None
) -> dict[int, Points]:
    """Each series' points from its own start on, and the `lead` points before that."""
    found: dict[int, Points] = {}
    lacking, reach = dict(starts), 2 * lead
    while lacking:
        # Series that ended long ago are read apart, or they would drag the others' whole past in.
        newest = max(lacking.values())
        near = [one for one, start in lacking.items() if start >= newest - reach]
        first = max(0, newest - 2 * reach)
        for one, points in read_points(near, first, last).items():
            earlier = int(np.searchsorted(points["position"], lacking[one]))
            if earlier >= lead or first == 0:
                found[one] = points[max(0, earlier - lead) :]
                del lacking[one]
        reach *= 8
    return found


def _blocks(series: Collection[int], first: int, last: int | None) -> str:
    """The FROM and WHERE clauses that select the blocks from `first` to `last`."""
    start, end = first // BLOCK_POSITIONS, (2**31 if last is None else last) // BLOCK_POSITIONS
    return (
        f"FROM results_block WHERE series_id {among(series)} "
        f"AND number BETWEEN {start:d} AND {end:d}"
    )


def _lock(series: Collection[int]) -> tuple[dict[int, int | None], set[int]]:
    """Lock the series' rows. Returns each one's last position, and those joined to another."""
    query = f"SELECT id, last_position, joined_to_id FROM results_series WHERE id {among(series)}"
    rows = select(f"{query} ORDER BY id{locking()}")
    return {row[0]: row[1] for row in rows}, {row[0] for row in rows if row[2]}


def _by_block(rows: Iterable[_Row]) -> dict[tuple[int, int], Points]:
    records = defaultdict(list)
    for series, position, value, segment, imported in rows:
        assert position is not None
        record = position, value, segment_number(segment), imported
        records[series, position // BLOCK_POSITIONS].append(record)
    return {
        key: np.array(sorted(found, key=itemgetter(0)), RECORD) for key, found in records.items()
    }


def _merged(fresh: Mapping[tuple[int, int], Points]) -> dict[tuple[int, int], Points]:
    blocks, starts = dict(fresh), [number * BLOCK_POSITIONS for _, number in fresh]
    stored = _blocks({key[0] for key in fresh}, min(starts), max(starts))
    for series, number, packed in select(f"SELECT series_id, number, packed {stored}"):
        if (new := fresh.get((series, number))) is not None:
            old = np.frombuffer(packed, RECORD)
            keys = [
                each["position"].astype(np.int64) << 32 | each["segment"] for each in (old, new)
            ]
            both = np.concatenate([old[~np.isin(*keys)], new])
            blocks[series, number] = both[np.argsort(both["position"], kind="stable")]
    return blocks


def _save(blocks: Mapping[tuple[int, int], Points], *, append: bool = False) -> None:
    rows = ((*key, points.tobytes(), None) for key, points in blocks.items())
    kind = Block._meta.get_field("packed").db_type(connection)
    joined = f"packed = CAST(results_block.packed || excluded.packed AS {kind}), outline = NULL"
    columns = ("series", "number", "packed", "outline")
    insert_rows(Block, columns, rows, identity=2, change=joined if append else "")


def _mark(series: Collection[int], first: int, last: int | None) -> None:
    """Mark the series for an alert check from `first` on, and extend them to `last` if shorter."""
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE results_series SET revision = revision + 1, changed_at = %s, "
            "unchecked_from = CASE WHEN unchecked_from < %s THEN unchecked_from ELSE %s END, "
            "last_position = CASE WHEN last_position > %s THEN last_position ELSE %s END "
            f"WHERE id {among(series)}",
            [connection.ops.adapt_datetimefield_value(timezone.now()), first, first, last, last],
        )
