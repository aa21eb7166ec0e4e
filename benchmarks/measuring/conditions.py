"""Watches for what can disturb a turn. It never looks at the turn's time."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.accelerators.interface import Gpu, GpuState
from benchmarks.measuring.cpu_quota import throttled_seconds
from benchmarks.records.evidence import Conditions

# The share of a turn's cores that other work may take. A GPU's work seldom needs all of them.
_TOLERATED_SHARE, _TOLERATED_SHARE_ON_GPU = 0.1, 0.25
_TICKS_OF_DOUBT = 1.5  # a core's time is counted in hundredths of a second
_OWN_COLUMNS, _STOLEN_COLUMN = (1, 2, 3, 6, 7), 8  # of /proc/stat


class _Busy(NamedTuple):
    """A core's cumulative busy time, in seconds."""

    seconds: float
    stolen: float  # the part of it that a hypervisor took


def _busy_by_core() -> dict[int, _Busy]:
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    tick, busy = os.sysconf("SC_CLK_TCK"), {}
    for row in rows:
        if row[0].startswith("cpu") and row[0][3:].isdigit():
            own, stolen = sum(int(row[i]) for i in _OWN_COLUMNS), int(row[_STOLEN_COLUMN])
            busy[int(row[0][3:])] = _Busy((own + stolen) / tick, stolen / tick)
    return busy


def idlest_cores(allowed: Sequence[int], count: int) -> list[int]:
    cores = sorted(allowed, reverse=True)
    if count >= len(cores):
        return cores
    before = _busy_by_core()
    time.sleep(0.03)
    gained = {core: busy.seconds - before[core].seconds for core, busy in _busy_by_core().items()}
    return sorted(cores, key=lambda core: gained.get(core, 0))[:count]


class ConditionWatch:
    """A ConditionWatch detects other load and throttling on the cores and GPUs during turns.

    `own_gpu_processes` is a count, since NVML's process ids mean nothing in a container.
    """

    def __init__(
        self, cores: Sequence[int], gpus: Sequence[Gpu] = (), own_gpu_processes: int = 0
    ) -> None:
        self._cores, self._gpus, self._own_gpu_processes = sorted(cores), gpus, own_gpu_processes
        self._gpu_states: list[GpuState] = []
        self._causes: dict[str, None] = {}
        self._foreign_seconds = self._watched_seconds = 0.0
        self.start_turn()

    def start_turn(self) -> None:
        self._before, self._throttled = self._busy(), throttled_seconds()
        self._started = time.monotonic()

    def end_turn(self, own_cpu_seconds: float, *, core_wait_is_known: bool = False) -> bool:
        """Return whether the turn was disturbed. A known wait for a core is subtracted instead."""
        after, offered = self._busy(), (time.monotonic() - self._started) * len(self._cores)
        foreign = after.seconds - self._before.seconds - own_cpu_seconds
        self._foreign_seconds += foreign
        self._watched_seconds += offered
        tolerated = max(
            offered * (_TOLERATED_SHARE_ON_GPU if self._gpus else _TOLERATED_SHARE),
            _TICKS_OF_DOUBT * len(self._cores) / os.sysconf("SC_CLK_TCK"),
        )
        causes = self._gpu_causes()
        if (after.stolen - self._before.stolen if core_wait_is_known else foreign) > tolerated:
            causes.append("other work on the same cores")
        if throttled_seconds() - self._throttled > tolerated:
            causes.append("the CPU quota")
        self._causes |= dict.fromkeys(causes)
        return bool(causes)

    def finish(self, *, spoiled: bool) -> Conditions:
        share = min(1.0, max(0.0, self._foreign_seconds / (self._watched_seconds or 1)))
        conditions = Conditions(
            cores=self._cores,
            load=round(os.getloadavg()[0], 2),
            foreign_cpu=round(share, 3),
            disturbed_by=list(self._causes),
            spoiled=list(self._causes) if spoiled else [],
        )
        with contextlib.suppress(OSError, NotImplementedError):
            if frequency := psutil.cpu_freq():
                conditions.cpu_mhz = round(frequency.current)
        if states := self._gpu_states:
            conditions.gpu_processes = max(map(self._other_processes, states))
            conditions.gpu_mhz = min((s.mhz for s in states if s.mhz), default=None)
            conditions.gpu_celsius = max((s.celsius for s in states if s.celsius), default=None)
            conditions.gpu_throttling = sorted({why for s in states for why in s.throttling})
        return conditions

    def _gpu_causes(self) -> list[str]:
        states = [gpu.state() for gpu in self._gpus]
        self._gpu_states += states
        causes = [f"GPU throttled by {why}" for s in states for why in sorted(s.throttling)]
        return causes + ["other processes on the GPU"] * any(map(self._other_processes, states))

    def _other_processes(self, state: GpuState) -> int:
        return max(0, state.processes - self._own_gpu_processes)

    def _busy(self) -> _Busy:
        own = [busy for core, busy in _busy_by_core().items() if core in self._cores]
        return _Busy(sum(busy.seconds for busy in own), sum(busy.stolen for busy in own))
