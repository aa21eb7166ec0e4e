"""Follows the joins of series, by which a renamed benchmark shows its earlier points."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.storage.results.models import Point, Series
from dashboard.storage.sql import among, select


def roots_of(series: Collection[int]) -> dict[int, int]:
    """The series that shows each one's points: itself, unless it is joined to another."""
    roots = {each: each for each in series}
    query = "SELECT id, joined_to_id FROM results_series WHERE joined_to_id IS NOT NULL AND id "
    while onward := dict(select(query + among({*roots.values()}))):
        roots = {each: onward.get(root, root) for each, root in roots.items()}
    return roots


def joined_into(series: Collection[int]) -> dict[int, list[int]]:
    """Each series, and after it all whose points it shows. At one commit, the first counts."""
    members, roots = {each: [each] for each in series}, {each: each for each in series}
    query = "SELECT id, joined_to_id FROM results_series WHERE joined_to_id {} ORDER BY id DESC"
    while roots := {each: roots[to] for each, to in select(query.format(among(roots)))}:
        for each, root in roots.items():
            members[root].append(each)
    return members


def shown_by(series: Collection[int]) -> dict[int, int]:
    """For these series and all that are joined to them, the one of these that shows its points."""
    return {each: root for root, own in joined_into(series).items() for each in own}


def points_of(series: Series) -> QuerySet[Point]:
    """The points that a series shows, with those of the series that are joined to it."""
    members = joined_into([series.pk])[series.pk]
    shown = Q(series=series.pk)
    for rank, each in enumerate(members[1:], start=1):
        same = {name: OuterRef(name) for name in ("commit", "segment")}
        shown |= Q(~Exists(Point.objects.filter(series__in=members[:rank], **same)), series=each)
    return Point.objects.filter(shown)
