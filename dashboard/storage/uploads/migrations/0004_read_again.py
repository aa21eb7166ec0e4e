"""Applies the present reading of directions, zeros and repeats to what was uploaded before."""

import re
from typing import Any

from django.db import migrations
from django.db.models import Count, Exists, F, OuterRef

from benchmarks.formats.directions import find_direction
from benchmarks.formats.units import find_unit
from benchmarks.formats.values import may_be_zero

_ZERO = "the value is zero"
# Names for which earlier releases took higher as better, unless a file said otherwise.
_FORMERLY_HIGHER = re.compile(
    r"throughput|bandwidth|speed_?up|accuracy|score|flops|utili[sz]ation|compression_ratio"
    r"|per_sec|(?<![a-z])(?:acc|fps|qps|tps|ops|mfu|f1|precision|recall)(?![a-z])"
)


def read_directions(apps: Any, _editor: Any) -> None:
    for series in apps.get_model("results", "Series").objects.filter(
        testbed__facts__has_key="name"
    ):
        guessed = series.unit in ("1/s", "B/s") or (
            series.unit not in ("s", "B")
            and bool(_FORMERLY_HIGHER.search(series.metric.lower().replace(" ", "_")))
        )
        unit = find_unit(series.unit)
        better, series.better_from = find_direction(unit, _metric(series), series.case)
        if series.higher_is_better != guessed:
            series.better_from = "file"
        elif series.higher_is_better != (better == "higher"):
            series.higher_is_better, series.unchecked_from = better == "higher", 0
        series.save()


def read_zeros(apps: Any, _editor: Any) -> None:
    uploads = apps.get_model("uploads", "Upload").objects
    zeros = apps.get_model("uploads", "UploadedResult").objects.filter(value=None, broken=_ZERO)
    for series in apps.get_model("results", "Series").objects.filter(pk__in=zeros.values("series")):
        if series.better_from and may_be_zero(
            find_unit(series.unit), _metric(series) or series.case
        ):
            own = zeros.filter(series=series)
            for upload, count in list(own.values_list("upload").annotate(Count("pk"))):
                uploads.filter(pk=upload).update(broken=F("broken") - count, needs_recount=True)
            own.update(value=0, broken="")


def mark_what_was_passed_over(apps: Any, _editor: Any) -> None:
    history = apps.get_model("uploads", "Upload").objects.filter(pull_key="")
    lacking = history.annotate(held=Count("results")).filter(held__lt=F("count"))
    history.filter(pk__in=lacking.values("pk")).update(complete=False)
    history.exclude(void=None).update(needs_recount=True)
    imported = apps.get_model("results", "Point").objects.filter(imported=True)
    same = imported.filter(series=OuterRef("series"), commit__sha=OuterRef("sha"))
    results = apps.get_model("uploads", "UploadedResult").objects
    results.filter(Exists(same), series__in=imported.values("series")).update(imported=True)
    apps.get_model("alerts", "ChangePoint").objects.update(threshold=0)


def _metric(series: Any) -> str:
    """The metric as its file named it, or empty if it followed from the unit."""
    return "" if series.metric == find_unit(series.unit).metric else str(series.metric)


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0004_uploads_and_joins"),
        ("results", "0007_uploads_and_joins"),
        ("uploads", "0003_uploads_and_joins"),
    ]

    operations = [
        migrations.RunPython(each, migrations.RunPython.noop)
        for each in (read_directions, read_zeros, mark_what_was_passed_over)
    ]
