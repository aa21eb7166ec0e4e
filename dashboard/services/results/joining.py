"""Joins series and parts them again. No point is moved, so parting undoes a join."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Max, Min

from dashboard.services.results.history import repack
from dashboard.services.results.joins import points_of, roots_of
from dashboard.storage.alerts.models import ChangePoint
from dashboard.storage.results.models import Series


@transaction.atomic(savepoint=False)
def join(targets: Mapping[int, int]) -> None:
    """Have each series' points shown by its target. Its change points bring their alerts along."""
    for old, new in targets.items():
        Series.objects.filter(pk=old).update(joined_to=new)
    roots = roots_of(targets) if targets else {}
    for old, root in roots.items():
        ChangePoint.objects.filter(series=old).update(series=root)
    _find_anew({*roots.values()})


@transaction.atomic(savepoint=False)
def part(series: Series) -> None:
    root = roots_of([series.pk])[series.pk]
    Series.objects.filter(pk=series.pk).update(joined_to=None)
    span = points_of(series).aggregate(first=Min("commit__position"), last=Max("commit__position"))
    within = {"position__range": (span["first"] or 0, span["last"] or 0)}
    ChangePoint.objects.filter(series=root, **within).update(series=series)
    _find_anew({root, series.pk})


def _find_anew(series: set[int]) -> None:
    if series:
        ChangePoint.objects.filter(series__in=series).update(threshold=None)
        repack(series)
