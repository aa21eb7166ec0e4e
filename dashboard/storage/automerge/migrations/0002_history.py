from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("automerge", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="standing",
            name="ci_jobs",
            field=models.JSONField(default=list),
        ),
    ]
