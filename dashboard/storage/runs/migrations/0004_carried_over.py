from typing import Any

from django.db import migrations, models


def mark_carried_over(apps: Any, _: Any) -> None:
    jobs = apps.get_model("runs", "Job").objects
    jobs.filter(state="done", activity="carried over from the earlier run").update(
        carried_over=True
    )


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_history")]

    operations = [
        migrations.AddField("job", "carried_over", models.BooleanField(default=False)),
        migrations.RunPython(mark_carried_over, migrations.RunPython.noop),
    ]
