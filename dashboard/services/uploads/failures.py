"""Joins failures that lack a batch size to their model's series.

TorchInductor and timm find the batch size by running the model, so a row that failed has none.
Apart, the failure would stand for ever, and the real series would only look stale.
"""

from collections.abc import Collection

from django.db.models import F

from benchmarks.formats.case_ids import case_id
from dashboard.services.results.joining import join
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.uploads.models import UploadedResult

_SIZE = "batch_size"


def join_failures(project: Project, started: Collection[int]) -> None:
    """Join the pairs in which one series has just started, so that parting them lasts."""
    if not started:
        return
    apart = project.series.filter(branch="", joined_to=None)
    broken = UploadedResult.objects.filter(value=None).values("series")
    failing = apart.filter(pk__in=broken, points=None)
    if not (failures := {(each.framework, each.benchmark_key): each.pk for each in failing}):
        return
    sized = apart.filter(params__has_key=_SIZE, metric__in=failing.values("metric"))
    targets = {}
    for series in sized.order_by(F("last_position").asc(nulls_first=True), "pk"):
        key = series.framework, (_case_without_size(series), *series.benchmark_key[1:])
        if (failure := failures.get(key)) and (failure in started or series.pk in started):
            targets[failure] = series.pk  # the one that ran last
    join(targets)


def _case_without_size(series: Series) -> str:
    params = dict(series.params or {})
    name = series.case.rpartition(f"/{min(params)}=")[0]
    del params[_SIZE]
    return case_id(name, params)
