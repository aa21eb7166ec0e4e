"""Keeps PostgreSQL from compressing a block again for every point that is added to it."""

from typing import Any

from django.db import migrations


def keep_blocks_in_their_rows(_apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE results_block SET (toast_tuple_target = 8160)")


class Migration(migrations.Migration):
    dependencies = [("results", "0007_uploads_and_joins")]

    operations = [migrations.RunPython(keep_blocks_in_their_rows, migrations.RunPython.noop)]
