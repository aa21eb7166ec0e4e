from typing import Any

from django.db import migrations, models


def take_cases_from_titles(apps: Any, _: Any) -> None:
    for alert in apps.get_model("alerts", "Alert").objects.all():
        cases = alert.change_points.values_list("series__case", flat=True)
        named = [case for case in cases if alert.title.startswith(f"{case}: ")]
        alert.case = max(named, key=len, default=alert.title.rpartition(": ")[0][:300])
        alert.save(update_fields=["case"])


class Migration(migrations.Migration):
    dependencies = [("alerts", "0001_history")]

    operations = [
        migrations.AlterModelTable("step", "alerts_step"),
        migrations.RenameModel("Step", "ChangePoint"),
        migrations.AlterField(
            "changepoint",
            "series",
            models.ForeignKey(
                "results.series", models.CASCADE, related_name="change_points", db_index=False
            ),
        ),
        migrations.AlterField(
            "changepoint",
            "alert",
            models.ForeignKey(
                "alerts.alert", models.SET_NULL, null=True, related_name="change_points"
            ),
        ),
        migrations.AlterField("bisection", "said", models.TextField(blank=True, db_column="said")),
        migrations.RenameField("bisection", "said", "summary"),
        migrations.AddField("alert", "case", models.CharField(blank=True, max_length=300)),
        migrations.RunPython(take_cases_from_titles, migrations.RunPython.noop),
    ]
