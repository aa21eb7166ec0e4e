"""Gets the database ready for a command."""

import contextlib
from collections.abc import Iterator

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from benchmarks.errors import UsageError
from dashboard.services.uploads.voiding import finish_recounts


def migrate() -> None:
    with explained_outage(), FileLock(settings.PACELINE_HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            finish_recounts()  # which a migration may have asked for


def database_name() -> str:
    known = connection.settings_dict
    return f"{known['NAME']} on {known['HOST']}" if known["HOST"] else str(known["NAME"])


@contextlib.contextmanager
def explained_outage() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        message = " ".join(str(error).split())
        raise UsageError(f"cannot use the database: {message}; check DATABASE_URL") from None
