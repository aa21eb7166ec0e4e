"""Write the database, previews and traces to one archive. It holds GitHub's credentials."""

import argparse
from pathlib import Path

from dashboard.backups.archive import write_backup
from dashboard.commands.database import migrate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="replaced only once the new one is whole")


def run(args: argparse.Namespace) -> int:
    migrate()
    counts = write_backup(args.file.resolve())
    print(f"Wrote {sum(counts.values()):,} rows to {args.file}.")
    return 0
