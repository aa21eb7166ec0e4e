"""Write the database, previews and traces to one archive. It holds password hashes."""

import argparse
from pathlib import Path

from benchmarks.errors import UsageError
from dashboard.commands.database import database_name, explained_outage, migrate
from dashboard.operations.backups.archive import is_in_use, write_backup
from dashboard.storage.github.models import Connection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="replaced only once the new one is whole")


def run(args: argparse.Namespace) -> int:
    with explained_outage():
        if not is_in_use():  # or a cron job without its environment would replace a good backup
            raise UsageError(
                f"the database {database_name()} holds nothing, so no file was written; "
                "set the server's PACELINE_HOME and DATABASE_URL"
            )
    migrate()
    counts = write_backup(args.file.resolve())
    print(f"Wrote {sum(counts.values()):,} rows of {database_name()} to {args.file}.")
    if counts.get(Connection._meta.db_table):
        print("GitHub's credentials in it are encrypted. Keep a copy of their key elsewhere.")
    return 0
