from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_history")]

    operations = [
        migrations.AlterModelTable("tally", "projects_tally"),
        migrations.RenameModel("Tally", "EventCounter"),
    ]
