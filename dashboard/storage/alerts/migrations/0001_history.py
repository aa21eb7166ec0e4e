import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0003_history"),
        ("results", "0002_history"),
        ("runs", "0003_history"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("step", "Step"), ("drift", "Drift")], max_length=10),
                ),
                ("title", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("intended", "Intended"),
                            ("fixed", "Fixed"),
                            ("invalid", "Invalid"),
                        ],
                        default="open",
                        max_length=20,
                    ),
                ),
                (
                    "chosen",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("intended", "Intended"),
                            ("fixed", "Fixed"),
                            ("invalid", "Invalid"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "finding",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "It was accepted on its pull request."),
                            ("recovered", "The results have recovered."),
                            (
                                "withdrawn",
                                "The results no longer show it, or the reference moved too.",
                            ),
                            (
                                "not reproduced",
                                "A paired run ruled it out, so the machine changed.",
                            ),
                        ],
                        max_length=20,
                    ),
                ),
                ("owner", models.CharField(blank=True, max_length=150)),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="projects.project",
                    ),
                ),
                (
                    "since",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
                (
                    "until",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Bisection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("case", models.CharField(max_length=300)),
                ("metric", models.CharField(default="time", max_length=50)),
                ("pool", models.CharField(max_length=50)),
                ("commits", models.JSONField()),
                ("trials", models.JSONField(default=list)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("found", "Found"),
                            ("not reproduced", "Not Reproduced"),
                            ("undecided", "Undecided"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="running",
                        max_length=20,
                    ),
                ),
                ("said", models.TextField(blank=True)),
                ("culprit", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bisections",
                        to="alerts.alert",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bisections",
                        to="projects.project",
                    ),
                ),
                (
                    "pull_request",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="bisections",
                        to="projects.pullrequest",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "testbed",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="runs.testbed"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=200)),
                ("channel", models.CharField(max_length=10)),
                ("text", models.TextField()),
                ("path", models.TextField()),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True
                    ),
                ),
                ("failures", models.PositiveSmallIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("step", "Step"), ("drift", "Drift")], max_length=10),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("code", "Code"),
                            ("machine", "Machine"),
                            ("imported", "Imported"),
                        ],
                        max_length=10,
                    ),
                ),
                ("segment", models.BigIntegerField()),
                ("since", models.PositiveIntegerField()),
                ("position", models.PositiveIntegerField()),
                ("until", models.PositiveIntegerField()),
                ("before", models.FloatField()),
                ("after", models.FloatField()),
                ("proven", models.BooleanField(default=False)),
                ("recovered", models.BooleanField(default=False)),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="steps",
                        to="alerts.alert",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="results.series",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["project", "status"], name="alerts_aler_project_307a0b_idx"),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(
                fields=("project", "key", "channel"), name="one_notice"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                fields=["series", "position"], name="alerts_step_series__a6f828_idx"
            ),
        ),
    ]
