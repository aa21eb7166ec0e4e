"""The lock by which a worker takes turns with other CI on its machine."""

import contextlib
import fcntl
import os
import time
from pathlib import Path

import psutil

from benchmarks.errors import UsageError

_LONGEST_TURN_SECONDS = 15 * 60  # jobs that overlap would otherwise never let go
_COURTESY_SECONDS = 0.5  # for another to take it, once it is free


class HostLock:
    """A HostLock is an flock on a shared file. Without a path, acquiring it always succeeds."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: int | None = None
        self._since = self._released = 0.0
        if path:
            try:
                os.close(_open(path))
            except OSError as error:
                raise UsageError(f"PACELINE_HOST_LOCK: {path}: {error.strerror}") from None
            if _held_by_an_ancestor(path):
                self._path = None

    @property
    def is_overdue(self) -> bool:
        return self._file is not None and time.monotonic() - self._since > _LONGEST_TURN_SECONDS

    def acquire(self) -> bool:
        if self._path and self._file is None:
            time.sleep(max(0, self._released + _COURTESY_SECONDS - time.monotonic()))
            file = _open(self._path)  # anew, as someone may have replaced it
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(file)
                return False
            self._file, self._since = file, time.monotonic()
        return True

    def release(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file, self._released = None, time.monotonic()


def _open(path: Path) -> int:
    """Open the lock file, with O_CREAT only if missing: Linux refuses it on others' /tmp files."""
    return os.open(path, os.O_RDONLY if path.exists() else os.O_RDONLY | os.O_CREAT, 0o666)


def _held_by_an_ancestor(path: Path) -> bool:
    """Whether this process or an ancestor holds the lock, as in `flock FILE paceline worker`."""
    own = psutil.Process()
    for process in (own, *own.parents()):
        with contextlib.suppress(OSError):
            for file in Path(f"/proc/{process.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    facts = file.parent.with_name("fdinfo") / file.name
                    if "FLOCK" in facts.read_text() and file.samefile(path):
                        return True
    return False
