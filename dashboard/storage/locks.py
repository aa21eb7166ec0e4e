"""Named locks that all servers on one database share. A process's locks end with it."""

import contextlib
from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from filelock import FileLock, Timeout

from benchmarks.digest import digest


@contextlib.contextmanager
def exclusive(name: str, *, wait: bool = False) -> Iterator[bool]:
    """Hold a lock. Yields False if another process or thread has it, unless `wait`."""
    # SQLite serves one host, so a file does. PostgreSQL's locks reach every host.
    hold = _in_postgresql if connection.vendor == "postgresql" else _in_a_file
    yield from hold(digest(name), wait=wait)


def _in_postgresql(key: str, *, wait: bool) -> Iterator[bool]:
    number = int(key[:15], 16)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s)", [number])
        is_held = wait or cursor.fetchone()[0]
    try:
        yield is_held
    finally:
        if is_held:
            with contextlib.suppress(Error), connection.cursor() as cursor:  # or it has gone anyway
                cursor.execute("SELECT pg_advisory_unlock(%s)", [number])


def _in_a_file(key: str, *, wait: bool) -> Iterator[bool]:
    lock = FileLock(settings.PACELINE_HOME / "locks" / key, timeout=-1 if wait else 0)
    with contextlib.suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
