"""What NVML says about the visible GPUs. It starts no CUDA context, so it is safe in the runner."""

import contextlib
import functools
import importlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from benchmarks.processes.sandbox import Device

# Idle, application-clock and power-cap bits are left out: a healthy, busy GPU shows them.
_THROTTLING = {0x8: "hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "power brake"}
_IDLE_PERCENT = 10  # of its time and of its memory: a desktop and the driver take some
_IDLE_BYTES = 2**30


@dataclass(frozen=True)
class GpuState:
    processes: int = 0
    mhz: int | None = None
    celsius: int | None = None
    throttling: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Gpu:
    nvml: Any
    handle: Any
    name: str
    uuid: str
    driver: str

    def state(self) -> GpuState:
        nvml = self.nvml
        reasons = self._ask("nvmlDeviceGetCurrentClocksEventReasons")
        if reasons is None:
            reasons = self._ask("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        return GpuState(
            processes=len(self._processes()),
            mhz=self._ask("nvmlDeviceGetClockInfo", nvml.NVML_CLOCK_SM),
            celsius=self._ask("nvmlDeviceGetTemperature", nvml.NVML_TEMPERATURE_GPU),
            throttling=frozenset(name for bit, name in _THROTTLING.items() if reasons & bit),
        )

    @property
    def device(self) -> Device:
        return Device(self.uuid, self._ask("nvmlDeviceGetMinorNumber"))

    def is_idle(self) -> bool:
        """In a container NVML may list no processes, so load and memory count too."""
        load = self._ask("nvmlDeviceGetUtilizationRates")
        memory = self._ask("nvmlDeviceGetMemoryInfo")
        return not (
            self._processes()
            or (load and load.gpu > _IDLE_PERCENT)
            or (memory and memory.used > max(_IDLE_BYTES, memory.total * _IDLE_PERCENT / 100))
        )

    def bytes_held_by(self, pids: Collection[int]) -> int:
        return sum(each.usedGpuMemory or 0 for each in self._processes() if each.pid in pids)

    def _processes(self) -> list[Any]:
        return list(self._ask("nvmlDeviceGetComputeRunningProcesses") or [])

    def _ask(self, question: str, *arguments: object) -> Any:
        """Consumer cards and containers leave many questions unanswered."""
        with contextlib.suppress(self.nvml.NVMLError, AttributeError):
            return getattr(self.nvml, question)(self.handle, *arguments)
        return None


@functools.cache
def visible_gpus() -> tuple[Gpu, ...]:
    """In the order of CUDA_VISIBLE_DEVICES. Empty without a driver or without nvidia-ml-py."""
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        return ()
    try:
        nvml.nvmlInit()
        driver = nvml.nvmlSystemGetDriverVersion()
        handles = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        gpus = [
            Gpu(
                nvml, handle, nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle), driver
            )
            for handle in handles
        ]
    except nvml.NVMLError:
        return ()
    if (wanted := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return tuple(gpus)
    chosen = []
    for entry in map(str.strip, wanted.split(",")):
        matches = [
            gpu
            for index, gpu in enumerate(gpus)
            if entry == str(index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
        ]
        if len(matches) != 1:  # CUDA, too, ignores everything from the first bad entry on
            break
        chosen += matches
    return tuple(chosen)
