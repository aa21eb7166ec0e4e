import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_history"),
        ("results", "0001_initial"),
        ("runs", "0003_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="Block",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("packed", models.BinaryField()),
                ("outline", models.BinaryField(null=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="series",
            name="one_series",
        ),
        migrations.AddField(
            model_name="point",
            name="imported",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="point",
            name="proven_change",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="result",
            name="explained",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="result",
            name="traces",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="series",
            name="changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="series",
            name="higher_is_better",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="series",
            name="last_position",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="series",
            name="revision",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="series",
            name="unchecked_from",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="series",
            name="unit",
            field=models.CharField(blank=True, default="s", max_length=50),
        ),
        migrations.AddField(
            model_name="storedlaunch",
            name="void",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="launches",
                to="runs.void",
            ),
        ),
        migrations.AlterField(
            model_name="point",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AlterField(
            model_name="point",
            name="series",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="points",
                to="results.series",
            ),
        ),
        migrations.AlterField(
            model_name="series",
            name="metric",
            field=models.CharField(max_length=50),
        ),
        migrations.AddIndex(
            model_name="point",
            index=models.Index(
                condition=models.Q(("proven_change__isnull", False)),
                fields=["series"],
                name="proven",
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=("project", "case", "metric", "unit", "framework", "testbed"),
                name="one_series",
            ),
        ),
        migrations.AddField(
            model_name="block",
            name="series",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="blocks",
                to="results.series",
            ),
        ),
        migrations.AddConstraint(
            model_name="block",
            constraint=models.UniqueConstraint(fields=("series", "number"), name="one_block"),
        ),
    ]
