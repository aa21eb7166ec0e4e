"""Load a backup, from either kind of database, into an installation that is not in use."""

import argparse
import sys
from pathlib import Path

from dashboard.commands.database import database_name, migrate
from dashboard.operations.backups.archive import load_backup
from dashboard.storage.encryption import WrongKey, decrypt
from dashboard.storage.github.models import Connection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="from `paceline backup`")


def run(args: argparse.Namespace) -> int:
    counts = load_backup(args.file)
    migrate()
    print(f"Restored {sum(counts.values()):,} rows into {database_name()}.")
    try:
        for connection in Connection.objects.all():
            decrypt(connection.encrypted_private_key or connection.encrypted_token)
    except WrongKey as error:
        print(f"{error}.", file=sys.stderr)
    return 0
