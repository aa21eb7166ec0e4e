"""The end of a job's log, as plain text without credentials."""

import re
import threading
from datetime import UTC, datetime

from benchmarks.git import without_credentials
from benchmarks.messages import JOURNAL_BYTES

_LONGEST_LINE = 2000
_LONGEST_UNFINISHED_BYTES = 64 * 1024
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


class JobLog:
    """A JobLog is the tail of a job's output. It scrubs whole lines, as passwords span chunks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines = bytearray()
        self._unfinished = b""

    @property
    def text(self) -> str:
        with self._lock:
            return self._lines.decode()

    def note(self, line: str) -> None:
        with self._lock:
            if self._unfinished:
                self._add_output(self._unfinished)
                self._unfinished = b""
            self._add(f"{datetime.now(UTC):%H:%M:%S} UTC  {line}")

    def copy_output(self, chunk: bytes) -> None:
        with self._lock:
            *lines, rest = (self._unfinished + chunk).split(b"\n")
            self._unfinished = _last_drawn(rest)[:_LONGEST_UNFINISHED_BYTES]
            for line in lines:
                self._add_output(line)

    def _add_output(self, line: bytes) -> None:
        self._add(_last_drawn(line).decode(errors="replace"))

    def _add(self, line: str) -> None:
        plain = without_credentials(_CONTROLS.sub("", line))[:_LONGEST_LINE]
        self._lines += plain.encode(errors="replace") + b"\n"
        if (excess := len(self._lines) - JOURNAL_BYTES) > 0:
            del self._lines[: self._lines.index(b"\n", excess - 1) + 1]


def _last_drawn(line: bytes) -> bytes:
    """The text after the last carriage return: what a progress bar finally showed."""
    return line[line.rstrip(b"\r").rfind(b"\r") + 1 :]
