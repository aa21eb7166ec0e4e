import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_history"),
        ("runs", "0002_bot"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Void",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("what", models.TextField()),
                ("reason", models.TextField()),
                ("actor", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="journal",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="job",
            name="started_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="turn_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="run",
            name="for_segment",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="only_case",
            field=models.CharField(blank=True, max_length=300),
        ),
        migrations.AddField(
            model_name="run",
            name="worst",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="worker",
            name="held_by",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="worker",
            name="paused",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="worker",
            name="sandbox",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="worker",
            name="takes_forks",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="kind",
            field=models.CharField(
                choices=[
                    ("pull request", "Pull Request"),
                    ("default branch", "Branch"),
                    ("calibration", "Calibration"),
                    ("docs", "Docs"),
                    ("bisection", "Bisection"),
                    ("comparison", "Comparison"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="priority",
            field=models.PositiveSmallIntegerField(
                choices=[
                    (10, "Rerun"),
                    (20, "Automerge"),
                    (25, "Docs"),
                    (30, "Pull Request"),
                    (40, "Branch"),
                    (50, "Idle"),
                ]
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["project", "kind", "-id"], name="runs_run_project_c3c706_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "-id"], name="runs_run_project_3e838f_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["project", "verdict", "-id"], name="runs_run_project_ba1471_idx"
            ),
        ),
        migrations.AddField(
            model_name="void",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="voids",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="void",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="runs.void",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("state", "queued")), fields=["turn_at", "id"], name="job_queue"
            ),
        ),
    ]
