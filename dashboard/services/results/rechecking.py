"""Tells the next alert check that something has changed under what it found before."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import F

from dashboard.services.results.joins import roots_of
from dashboard.storage.alerts.models import ChangePoint
from dashboard.storage.results.models import Series

_NEW_LEVEL_POINTS = 3  # after a change point's first, which it rests on too


def recheck(series: Collection[int]) -> None:
    """Have the series' whole histories checked again, and their alerts with them."""
    Series.objects.filter(pk__in=series).update(unchecked_from=0, revision=F("revision") + 1)


def mark_voided(places: Iterable[tuple[int, int]]) -> None:
    """Mark the change points at these series and positions, so that they are found anew or go."""
    positions = defaultdict(list)
    for series, position in places:
        positions[series].append(position)
    shown: dict[int, list[int]] = defaultdict(list)
    for series, root in roots_of(positions).items():
        shown[root] += positions[series]
    spans = ChangePoint.objects.filter(series__in=shown).values_list(
        "pk", "series", "since", "until"
    )
    struck = [
        number
        for number, series, since, until in spans
        if any(since <= at <= until + _NEW_LEVEL_POINTS for at in shown[series])
    ]
    ChangePoint.objects.filter(pk__in=struck).update(voided=True)
