import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0003_history"),
        ("results", "0002_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("format", models.CharField(max_length=50)),
                ("pull_key", models.CharField(blank=True, max_length=255)),
                ("head", models.CharField(blank=True, max_length=64)),
                ("base", models.CharField(blank=True, max_length=64)),
                ("actor", models.TextField()),
                ("imported", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("count", models.PositiveIntegerField()),
                ("broken", models.PositiveIntegerField()),
                ("notes", models.JSONField(default=list)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UploadedResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha", models.CharField(blank=True, max_length=64)),
                ("segment", models.CharField(blank=True, max_length=64)),
                ("value", models.FloatField(null=True)),
                ("samples", models.JSONField(default=list)),
                ("broken", models.TextField(blank=True)),
                (
                    "series",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.series",
                    ),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="uploads.upload",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UploadVerdict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pull_key", models.CharField(max_length=255)),
                ("head", models.CharField(max_length=64)),
                ("base", models.CharField(blank=True, db_index=True, max_length=64)),
                ("verdict", models.CharField(max_length=20)),
                ("rows", models.JSONField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="upload_verdicts",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Backfill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("authors", models.TextField()),
                ("read_until", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="backfills",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "authors"), name="one_backfill")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="upload",
            index=models.Index(
                fields=["project", "pull_key"], name="uploads_upl_project_68f810_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="upload",
            index=models.Index(fields=["project", "head"], name="uploads_upl_project_9be545_idx"),
        ),
        migrations.AddConstraint(
            model_name="upload",
            constraint=models.UniqueConstraint(fields=("project", "digest"), name="one_upload"),
        ),
        migrations.AddIndex(
            model_name="uploadedresult",
            index=models.Index(fields=["sha", "series"], name="uploads_upl_sha_b0420c_idx"),
        ),
        migrations.AddConstraint(
            model_name="uploadverdict",
            constraint=models.UniqueConstraint(
                fields=("project", "pull_key", "head"), name="one_upload_verdict"
            ),
        ),
    ]
