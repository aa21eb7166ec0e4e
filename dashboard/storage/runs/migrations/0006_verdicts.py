from typing import Any

from django.db import migrations
from django.db.models import F


def name_broken_bases(apps: Any, _: Any) -> None:
    runs = apps.get_model("runs", "Run").objects
    baseless = runs.filter(verdict="broken", worst__at_fault="base")
    for run in baseless.only("kind", "worst"):
        if not (run.kind == "default branch" and run.worst.get("breaks_head")):
            runs.filter(pk=run.pk).update(verdict="base broken")
    present = runs.filter(head=F("pull_request__head"), base=F("pull_request__base"))
    pulls = apps.get_model("projects", "PullRequest").objects.filter(verdict="broken")
    pulls = pulls.filter(pk__in=present.filter(verdict="base broken").values("pull_request"))
    pulls = pulls.exclude(pk__in=present.filter(verdict="broken").values("pull_request"))
    pulls.update(verdict="base broken")


def name_failed_docs(apps: Any, _: Any) -> None:
    runs = apps.get_model("runs", "Run").objects
    jobs = apps.get_model("runs", "Job").objects.filter(run__kind="docs", run__state="done")
    for run, state, why in jobs.exclude(activity="").values_list("run", "state", "activity"):
        verdict = "broken" if state == "done" else "not measured"
        runs.filter(pk=run).update(verdict=verdict, worst={"case": "docs", "gist": why})


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_gate"), ("results", "0003_fill")]

    operations = [
        migrations.RunPython(name_broken_bases, migrations.RunPython.noop),
        migrations.RunPython(name_failed_docs, migrations.RunPython.noop),
    ]
