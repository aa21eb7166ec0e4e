import re
from typing import Any

from django.db import migrations, models

_PREFIXES = {
    "a slowdown of": "rise:time",
    "more memory in": "rise:memory",
    "another result in": "other_result",
}
_OF_A_CASE = re.compile(rf"({'|'.join(_PREFIXES)}) (.*) \(pool ([^()]+)\)", re.DOTALL)
_KINDS = {
    "Automerge: ": "merge_state",
    "Imported. Docs preview": "imported_docs",
    "Imported. Automerge: label removed": "imported_removal",
}


def _key(sentence: str) -> str:
    if found := _OF_A_CASE.fullmatch(sentence):
        return f"{_PREFIXES[found[1]]}:{found[3]}:{found[2]}"
    return "missing" if sentence == "a missing measurement" else sentence


def replace_sentences(apps: Any, _: Any) -> None:
    for acceptance in apps.get_model("automerge", "Acceptance").objects.all():
        acceptance.ceilings = {_key(old): size for old, size in acceptance.ceilings.items()}
        acceptance.save(update_fields=["ceilings"])
    entries = apps.get_model("automerge", "TimelineEntry").objects
    for title, kind in _KINDS.items():
        entries.filter(title__startswith=title).update(kind=kind)


def keep_permissions(apps: Any, _: Any) -> None:
    """Staff who could read the timeline in the admin still can."""
    permissions = apps.get_model("auth", "Permission").objects
    for each in permissions.filter(
        content_type__app_label="automerge", codename__endswith="_entry"
    ):
        each.codename = each.codename.replace("_entry", "_timelineentry")
        each.save(update_fields=["codename"])


class Migration(migrations.Migration):
    dependencies = [
        ("automerge", "0002_history"),
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.AlterModelTable("standing", "automerge_standing"),
        migrations.RenameModel("Standing", "MergeState"),
        migrations.AlterModelTable("entry", "automerge_entry"),
        migrations.RenameModel("Entry", "TimelineEntry"),
        migrations.AlterField(
            "mergestate",
            "pull_request",
            models.OneToOneField(
                "projects.pullrequest", models.CASCADE, related_name="merge_state"
            ),
        ),
        migrations.AddField(
            "timelineentry",
            "kind",
            models.CharField(
                choices=[
                    ("note", "Note"),
                    ("merge_state", "Merge State"),
                    ("imported_docs", "Imported Docs"),
                    ("imported_removal", "Imported Removal"),
                ],
                default="note",
                max_length=20,
            ),
        ),
        migrations.RunPython(replace_sentences),
        migrations.RunPython(keep_permissions),
    ]
