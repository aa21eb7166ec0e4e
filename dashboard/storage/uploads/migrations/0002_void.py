import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_history"),
        ("uploads", "0001_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="void",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="uploads",
                to="runs.void",
            ),
        ),
    ]
