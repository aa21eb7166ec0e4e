"""Finished builds: published atomically, bounded in size and age, never evicted while in use.

A build is the folder `KEY/` with `files/` and `seal.json`. Its users share a lock on `KEY.lock`;
whoever makes or removes it holds that lock alone. The kernel drops a dead process's locks.
"""

import contextlib
import fcntl
import json
import math
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from benchmarks.digest import digest
from benchmarks.processes.folders import remove_folder

_SEAL_FORMAT = 1


class BuildCache:
    def __init__(self, folder: Path, limit_bytes: int, keep_seconds: float = math.inf) -> None:
        self._keep_seconds = keep_seconds
        self._folder, self._limit_bytes = folder.resolve(), limit_bytes
        self._folder.mkdir(parents=True, exist_ok=True)

    def has(self, key: str) -> bool:
        return (self._folder / key / "seal.json").exists()

    @contextlib.contextmanager
    def use(self, key: str, make: Callable[[Path, Path], None]) -> Iterator[Path]:
        """Hold the build. If it is missing or was altered, `make(output, scratch)` makes it."""
        entry = self._folder / key
        with self._lock_file(key) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            # Changing a lock's kind lets go of it for a moment, so look again afterwards.
            while not self._is_intact(entry):
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self._is_intact(entry):
                    self._publish(entry, make)
                fcntl.flock(lock, fcntl.LOCK_SH)
            (entry / "seal.json").touch()
            self.evict()
            yield entry / "files"
        self.evict()

    def _publish(self, entry: Path, make: Callable[[Path, Path], None]) -> None:
        staging = entry.with_suffix(".staging")
        remove_folder(entry)
        remove_folder(staging)
        try:
            (staging / "files").mkdir(parents=True)
            make(staging / "files", staging / "scratch")
            remove_folder(staging / "scratch")
            contents, size = _survey(staging / "files")
            seal = {"format": _SEAL_FORMAT, "contents": contents, "bytes": size}
            (staging / "seal.json").write_text(json.dumps(seal))
            staging.rename(entry)
        finally:
            remove_folder(staging)

    def _is_intact(self, entry: Path) -> bool:
        return _read_seal(entry).get("contents") == _survey(entry / "files")[0]

    def evict(self) -> None:
        """Remove unfinished and stale builds, then the least recently used until the rest fit."""
        for staging in self._folder.glob("*.staging"):
            self._remove_if_unused(staging)
        entries = []
        for seal in self._folder.glob("*/seal.json"):
            with contextlib.suppress(OSError):
                size = int(_read_seal(seal.parent).get("bytes", 0))
                entries.append((seal.stat().st_mtime, size, seal.parent))
        total = sum(size for _, size, _ in entries)
        for used, size, entry in sorted(entries):
            stale = time.time() - used > self._keep_seconds
            if (stale or total > self._limit_bytes) and self._remove_if_unused(entry):
                total -= size

    def _remove_if_unused(self, folder: Path) -> bool:
        with self._lock_file(folder.stem) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            (folder / "seal.json").unlink(missing_ok=True)
            remove_folder(folder)
            return True

    def _lock_file(self, key: str) -> IO[str]:
        return (self._folder / f"{key}.lock").open("a")


def _read_seal(entry: Path) -> dict[str, int | str]:
    try:
        return dict(json.loads((entry / "seal.json").read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def _survey(folder: Path) -> tuple[str, int]:
    """A digest of the files' sizes and ctimes, which any write changes, and their total size."""
    found = []
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            path = Path(parent, name)
            facts = path.lstat()
            if not stat.S_ISDIR(facts.st_mode):
                found.append((str(path.relative_to(folder)), facts.st_size, facts.st_ctime_ns))
    return digest(sorted(found)), sum(size for _, size, _ in found)
