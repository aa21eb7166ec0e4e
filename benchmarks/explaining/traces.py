"""Collects a profiler trace from a measured process, whose files cannot be trusted."""

import contextlib
import gzip
import os
import stat
import tempfile
from pathlib import Path

from benchmarks.measuring.side import RunningSide
from benchmarks.messages import LARGEST_TRACE_BYTES

_FILE = "trace.json"
_LARGEST_UNPACKED_BYTES = 10 * LARGEST_TRACE_BYTES


class NoTrace(Exception):
    pass


def collect_trace(side: RunningSide) -> bytes | None:
    """The gzipped trace of a side's last profiled turn, or None if its profiler writes none."""
    with contextlib.ExitStack() as held:
        path = tempfile.mkdtemp(dir=side.scratch)  # it goes with the side
        folder = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)  # before it can become a link
        held.callback(os.close, folder)
        side.send("write_trace", path=str(Path(path, _FILE)))
        if not side.receive()[0].get("written"):
            return None
        trace = _read(folder)
    if b'"traceEvents"' not in trace:
        raise NoTrace("is not a Chrome trace")
    packed = gzip.compress(trace, compresslevel=5)
    if len(trace) > _LARGEST_UNPACKED_BYTES or len(packed) > LARGEST_TRACE_BYTES:
        raise NoTrace("is too large to keep")
    return packed


def _read(folder: int) -> bytes:
    try:
        descriptor = os.open(_FILE, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        raise NoTrace("is missing, or is a link") from None
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode) or facts.st_nlink != 1:
            raise NoTrace("is not a plain file")
        return os.read(descriptor, min(facts.st_size, _LARGEST_UNPACKED_BYTES + 1))
    finally:
        os.close(descriptor)
