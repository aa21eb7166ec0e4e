import json
from collections import Counter
from typing import Any

from django.db import migrations
from django.utils import timezone


def number_versions(apps: Any, _: Any) -> None:
    projects = dict(apps.get_model("projects", "Project").objects.values_list("name", "pk"))
    counts: Counter[int] = Counter()
    for each in apps.get_model("projects", "Configuration").objects.order_by("pk"):
        if owner := projects.get(json.loads(each.values)["name"]):
            counts[owner] += 1
            each.owner_id, each.version = owner, counts[owner]
            each.save()


def judge_open_pulls_again(apps: Any, _: Any) -> None:
    """A cancelled or partial rerun may have hidden a finding, which a refresh brings back."""
    opened = apps.get_model("projects", "PullRequest").objects.filter(state="open")
    for project in apps.get_model("projects", "Project").objects.all():
        keys = opened.filter(project=project).values("key")
        project.refreshes.filter(key__in=keys).update(routine_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("projects", "0005_gate")]

    operations = [
        migrations.RunPython(number_versions, migrations.RunPython.noop),
        migrations.RunPython(judge_open_pulls_again, migrations.RunPython.noop),
    ]
