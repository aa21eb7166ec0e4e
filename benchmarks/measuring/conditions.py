"""Watches for what can spoil a launch. It never looks at the timings."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence

import psutil

from benchmarks.evidence import Conditions
from benchmarks.measuring.gpu import Gpu, GpuState

# Turns cancel a steady neighbour. Past this share, it takes whole time slices from single turns.
_SPOILING_CPU_SHARE = 0.25
_SHORTEST_JUDGED_SECONDS = 0.5  # the kernel counts in hundredths


def _busy_seconds() -> dict[int, float]:
    """By core, with the time that a hypervisor took."""
    with open("/proc/stat") as stat:  # noqa: PTH123
        rows = [line.split() for line in stat if line.startswith("cpu") and line[3].isdigit()]
    busy_columns = (1, 2, 3, 6, 7, 8)
    tick = os.sysconf("SC_CLK_TCK")
    return {int(row[0][3:]): sum(int(row[i]) for i in busy_columns) / tick for row in rows}


def idlest_cores(count: int) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0), reverse=True)
    if count >= len(allowed):
        return allowed
    before = _busy_seconds()
    time.sleep(0.05)
    after = _busy_seconds()
    return sorted(allowed, key=lambda core: after.get(core, 0) - before.get(core, 0))[:count]


class ConditionWatch:
    """`own_gpu_processes` is a count, since NVML's process ids mean nothing in a container."""

    def __init__(
        self,
        cores: Sequence[int],
        own_cpu_seconds: Callable[[], float],
        gpus: Sequence[Gpu] = (),
        own_gpu_processes: int = 0,
    ) -> None:
        self._cores, self._own_cpu_seconds = sorted(cores), own_cpu_seconds
        self._gpus, self._own_gpu_processes = gpus, own_gpu_processes
        self._gpu_states: list[GpuState] = []
        self._foreign_before = self._foreign_seconds()
        self._started = time.monotonic()

    def sample(self) -> None:
        """Call between turns."""
        self._gpu_states += [gpu.state() for gpu in self._gpus]

    def finish(self) -> Conditions:
        elapsed = time.monotonic() - self._started
        foreign = self._foreign_seconds() - self._foreign_before
        share = min(1.0, max(0.0, foreign / (elapsed * len(self._cores))))
        conditions = Conditions(
            cores=self._cores, load=round(os.getloadavg()[0], 2), foreign_cpu=round(share, 3)
        )
        with contextlib.suppress(OSError, NotImplementedError):
            if frequency := psutil.cpu_freq():
                conditions.cpu_mhz = round(frequency.current)
        if share > _SPOILING_CPU_SHARE and elapsed > _SHORTEST_JUDGED_SECONDS:
            conditions.spoiled.append("other work on the same cores")
        if states := self._gpu_states:
            others = max(state.processes for state in states) - self._own_gpu_processes
            conditions.gpu_processes = max(0, others)
            conditions.gpu_mhz = min((s.mhz for s in states if s.mhz), default=None)
            conditions.gpu_celsius = max((s.celsius for s in states if s.celsius), default=None)
            conditions.gpu_throttling = sorted({why for s in states for why in s.throttling})
            if others > 0:
                conditions.spoiled.append("other processes on the GPU")
            conditions.spoiled += [f"GPU throttled by {why}" for why in conditions.gpu_throttling]
        return conditions

    def _foreign_seconds(self) -> float:
        busy = _busy_seconds()
        return sum(busy.get(core, 0) for core in self._cores) - self._own_cpu_seconds()
