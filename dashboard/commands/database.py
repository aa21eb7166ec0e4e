"""Gets the database ready for a command."""

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError
from filelock import FileLock

from benchmarks.errors import UsageError


def migrate() -> None:
    try:
        with FileLock(settings.PACELINE_HOME / "migrate.lock"):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    except OperationalError as error:
        said = " ".join(str(error).split())
        raise UsageError(f"cannot use the database: {said}; check DATABASE_URL") from None
