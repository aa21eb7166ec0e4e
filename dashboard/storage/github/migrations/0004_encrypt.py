from typing import Any

from django.db import migrations, transaction

from dashboard.storage.encryption import decrypt, encrypt

_COLUMNS = ("encrypted_private_key", "encrypted_token", "encrypted_webhook_secret")
_FERNET_START = "gAAAAA"


def encrypt_credentials(apps: Any, editor: Any) -> None:
    connections = apps.get_model("github", "Connection").objects
    with transaction.atomic():
        for row in connections.all():
            # This migration is not atomic, so it may be run again after a crash.
            if not (row.encrypted_private_key or row.encrypted_token).startswith(_FERNET_START):
                for column in _COLUMNS:
                    setattr(row, column, encrypt(getattr(row, column)))
                row.save()
    if not connections.exists():
        return
    # The plain text would stay in the files' free space.
    if editor.connection.vendor == "postgresql":
        editor.execute("VACUUM FULL github_connection")
    else:
        editor.execute("VACUUM")
        editor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def decrypt_credentials(apps: Any, _: Any) -> None:
    with transaction.atomic():
        for row in apps.get_model("github", "Connection").objects.all():
            for column in _COLUMNS:
                setattr(row, column, decrypt(getattr(row, column)))
            row.save()


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("github", "0003_gate")]

    operations = [migrations.RunPython(encrypt_credentials, decrypt_credentials)]
