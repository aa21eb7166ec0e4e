"""The CPU time and the memory of a side's processes, as the kernel counts them."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from benchmarks.processes.process_tree import ProcessTree

_SEARCH_SECONDS = 1.0  # looking for new processes is too slow to do at every turn
_LEAST_SECONDS = 1e-9
_SCHEDULER_CLOCK = 2
_CHILDREN_TICKS = slice(13, 15)  # cutime and cstime, among the fields that follow the name


class Usage:
    def __init__(self, ranks: Sequence[ProcessTree]) -> None:
        self._ranks = ranks
        self._pids: list[list[int]] = []  # by rank
        self._searched_at = -_SEARCH_SECONDS
        self._before: list[float] = []

    def find_processes(self) -> None:
        self._pids = [[process.pid for process in rank.processes()] for rank in self._ranks]
        self._searched_at = time.monotonic()

    def start(self) -> None:
        if time.monotonic() - self._searched_at > _SEARCH_SECONDS:
            self.find_processes()
        self._before = list(map(_cpu_seconds, self._pids))

    def cpu_seconds(self) -> list[float]:
        """Each rank's CPU time since `start`."""
        pairs = zip(self._pids, self._before, strict=True)
        return [max(_LEAST_SECONDS, _cpu_seconds(pids) - before) for pids, before in pairs]

    def resident_bytes(self) -> int:
        total = 0
        for pid in (pid for pids in self._pids for pid in pids):
            with contextlib.suppress(psutil.Error):
                total += psutil.Process(pid).memory_info().rss
        return total


def _cpu_seconds(pids: Sequence[int]) -> float:
    total = 0.0
    for pid in pids:
        with contextlib.suppress(OSError):  # one that has ended counts among its parent's
            total += _own_seconds(pid) + _ended_children_seconds(pid)
    return total


def _own_seconds(pid: int) -> float:
    """A process's CPU time to the nanosecond, from the clock of clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | _SCHEDULER_CLOCK)


def _ended_children_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields[_CHILDREN_TICKS])) / os.sysconf("SC_CLK_TCK")
