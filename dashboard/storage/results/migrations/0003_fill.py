"""Fills the copies that lists and charts read, and keeps what signed-in people could see."""

import itertools
import struct
import zlib
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import migrations

_HANDICAP_HOURS = {10: 0, 25: 7, 30: 8, 40: 16, 50: 40}
_WORST_FIRST = ["broken", "slower", "inconclusive", "faster", "unchanged", "skipped"]


def pack_points(apps: Any, _: Any) -> None:
    series, blocks = apps.get_model("results", "Series"), apps.get_model("results", "Block")
    series.objects.filter(metric="memory").update(unit="B")
    for one in series.objects.all():
        placed = one.points.exclude(commit__position=None).order_by("commit__position", "pk")
        points = list(placed.values_list("commit__position", "value", "segment"))
        for number, block in itertools.groupby(points, lambda point: point[0] // 256):
            records = (
                struct.pack("<idI?", position, value, zlib.crc32(segment.encode()), False)
                for position, value, segment in block
            )
            blocks.objects.create(series=one, number=number, packed=b"".join(records))
        if points:
            one.last_position, one.unchecked_from = points[-1][0], 0
            one.save()


def describe_runs(apps: Any, _: Any) -> None:
    results = apps.get_model("results", "Result").objects
    for run in apps.get_model("runs", "Run").objects.order_by("pk").iterator():
        run.jobs.update(turn_at=run.created_at + timedelta(hours=_HANDICAP_HOURS[run.priority]))
        if outcomes := list(results.filter(job__run=run).values_list("judged", flat=True)):
            worst = min(outcomes, key=lambda each: _WORST_FIRST.index(each["verdict"]))
            change = (worst["time"] or {}).get("change")
            run.worst = {
                "case": worst["case"]["id"],
                "gist": worst["reason"] or ("" if change is None else f"{change:+.1%}"),
                "at_fault": worst["at_fault"],
            }
            run.save(update_fields=["worst"])
        if run.kind == "pull request" and run.head == run.pull_request.head:
            run.pull_request.verdict = run.verdict or run.state
            run.pull_request.save(update_fields=["verdict"])


def make_viewers(apps: Any, _: Any) -> None:
    for project in apps.get_model("projects", "Project").objects.all():
        for user in apps.get_model(settings.AUTH_USER_MODEL).objects.filter(is_superuser=False):
            project.members.create(user=user, role=1)


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_history"),
        ("results", "0002_history"),
        ("runs", "0003_history"),
    ]
    operations = [
        migrations.RunPython(each, migrations.RunPython.noop)
        for each in (pack_points, describe_runs, make_viewers)
    ]
