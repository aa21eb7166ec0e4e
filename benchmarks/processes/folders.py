"""Folders locked by a live process, and detection of a full disk."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PROBE_BYTES = 1024 * 1024
_FULL_DISK_SIGNS = (
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "File size limit exceeded",
    "SIGXFSZ",
)


class LockedFolder:
    """A LockedFolder is held by flock until it is removed or its process dies."""

    def __init__(self, path: Path) -> None:
        """Lock `path`. Raises BlockingIOError if it is locked already."""
        self.path = path
        self._held = contextlib.ExitStack()
        self._held.enter_context(_locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB))

    @classmethod
    def create(cls, parent: Path | None) -> "LockedFolder":
        """Create a locked folder in `parent`, or else among the system's temporary files."""
        if parent is None:
            return cls(Path(tempfile.mkdtemp(prefix="paceline-")))
        parent.mkdir(parents=True, exist_ok=True)
        with _locked(parent, fcntl.LOCK_SH):
            return cls(Path(tempfile.mkdtemp(dir=parent)))

    @classmethod
    def abandoned(cls, parent: Path) -> list["LockedFolder"]:
        """Lock and return the folders in `parent` whose process has died."""
        found = []
        with contextlib.suppress(FileNotFoundError), _locked(parent, fcntl.LOCK_EX):
            for path in parent.iterdir():
                with contextlib.suppress(OSError):
                    found.append(cls(path))
        return found

    def release(self) -> None:
        self._held.close()

    def remove(self) -> None:
        remove_folder(self.path)
        self.release()


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def remove_folder(folder: Path) -> None:
    """Remove a folder, including the read-only subfolders that build tools leave."""
    for parent, folders, _ in os.walk(folder):
        for name in folders:
            with contextlib.suppress(OSError):
                if not Path(parent, name).is_symlink():
                    Path(parent, name).chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def bytes_on_disk(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with contextlib.suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total


def why_unwritable(folder: Path, size: int = _PROBE_BYTES) -> str:
    """Why a test write to the folder fails, or empty if it works. Only a write shows a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(size))
            probe.flush()
    except OSError as error:
        return error.strerror or str(error)
    return ""


def full_disk_sign(text: str) -> str:
    return next((sign for sign in _FULL_DISK_SIGNS if sign in text), "")
