"""NVIDIA GPUs, as NVML reports them. NVML starts no CUDA context."""

import contextlib
import importlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.accelerators.interface import Accelerator, Gpu, GpuState, Survey
from benchmarks.processes.sandbox import DeviceAccess, DeviceTrial

# Idle, application-clock and power-cap bits are left out: a healthy, busy GPU shows them.
_THROTTLING = {0x20: "heat", 0x40: "heat", 0x80: "power brake"}
_IDLE, _HARDWARE_SLOWDOWN = 0x1, 0x8
_IDLE_PERCENT = 10  # of its time and of its memory: a desktop and the driver take some
_IDLE_BYTES = 2**30
_MASK_WORDS, _WORD_BITS = 64, 64


_VISIBLE = "CUDA_VISIBLE_DEVICES"
_SHARED_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_MIG_MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
TRIAL = DeviceTrial("CUDA", Path(__file__).with_name("cuda_trial.py"), _VISIBLE)


@dataclass(frozen=True, kw_only=True)
class NvidiaGpu(Gpu):
    """A card, or one MIG instance of it. An instance has its own processes and memory."""

    nvml: Any
    handle: Any
    instance: Any = None

    def state(self) -> GpuState:
        nvml = self.nvml
        reasons = self._ask("nvmlDeviceGetCurrentClocksEventReasons")
        if reasons is None:
            reasons = self._ask("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        mhz = self._ask("nvmlDeviceGetClockInfo", nvml.NVML_CLOCK_SM)
        throttling = {name for bit, name in _THROTTLING.items() if reasons & bit}
        # A mere change of clocks sets this bit too. A real slowdown at least halves them.
        if reasons & _HARDWARE_SLOWDOWN and not reasons & _IDLE:
            top = self._ask("nvmlDeviceGetMaxClockInfo", nvml.NVML_CLOCK_SM)
            if not (mhz and top) or mhz <= top / 2:
                throttling.add("hardware slowdown")
        return GpuState(
            processes=len(self._processes()),
            mhz=mhz,
            celsius=self._ask("nvmlDeviceGetTemperature", nvml.NVML_TEMPERATURE_GPU),
            throttling=frozenset(throttling),
        )

    @property
    def device(self) -> DeviceAccess:
        minor = self._ask("nvmlDeviceGetMinorNumber")
        own = [f"/dev/nvidia{minor}"]
        if minor is None:
            own = [str(path) for path in Path("/dev").glob("nvidia[0-9]*")]
        return DeviceAccess(self.uuid, (*own, *self._mig_nodes(minor), *_SHARED_NODES), TRIAL)

    def _mig_nodes(self, minor: int | None) -> list[str]:
        """The two device nodes that grant access to a MIG instance. Empty for a whole card."""
        if self.instance is None or not _MIG_MINORS.exists():
            return []
        gi, ci = (self._ask_own(f"nvmlDeviceGet{kind}InstanceId") for kind in ("Gpu", "Compute"))
        wanted = (f"gpu{minor}/gi{gi}/access", f"gpu{minor}/gi{gi}/ci{ci}/access")
        rows = (line.partition(" ") for line in _MIG_MINORS.read_text().splitlines())
        return [f"/dev/nvidia-caps/nvidia-cap{cap}" for name, _, cap in rows if name in wanted]

    @property
    def exclusive(self) -> bool:
        mode = self._ask("nvmlDeviceGetComputeMode")
        return bool(mode == self.nvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS)

    @property
    def near_cores(self) -> frozenset[int]:
        words = self._ask("nvmlDeviceGetCpuAffinity", _MASK_WORDS) or ()
        mask = sum(word << _WORD_BITS * place for place, word in enumerate(words))
        return frozenset(core for core in range(mask.bit_length()) if mask >> core & 1)

    def is_idle(self) -> bool:
        """Whether it has no processes, load or memory in use. A container may hide processes."""
        load = self._ask_own("nvmlDeviceGetUtilizationRates")
        memory = self._ask_own("nvmlDeviceGetMemoryInfo")
        return not (
            self._processes()
            or (load and load.gpu > _IDLE_PERCENT)
            or (memory and memory.used > max(_IDLE_BYTES, memory.total * _IDLE_PERCENT / 100))
        )

    def bytes_held_by(self, pids: Collection[int]) -> int:
        return sum(each.usedGpuMemory or 0 for each in self._processes() if each.pid in pids)

    def _processes(self) -> list[Any]:
        return list(self._ask_own("nvmlDeviceGetComputeRunningProcesses") or [])

    def _ask(self, question: str, *arguments: object) -> Any:
        return _answer(self.nvml, question, self.handle, *arguments)

    def _ask_own(self, question: str) -> Any:
        return _answer(self.nvml, question, self.handle if self.instance is None else self.instance)


def _answer(nvml: Any, question: str, *arguments: object) -> Any:
    """Call an NVML function, or return None if it fails, as many do on consumer cards."""
    with contextlib.suppress(nvml.NVMLError, AttributeError):
        return getattr(nvml, question)(*arguments)
    return None


@dataclass(frozen=True)
class _Card:
    index: int
    uuid: str = ""
    gpus: list[NvidiaGpu] = field(default_factory=list)  # itself, or its MIG instances
    fault: str = ""


def _survey() -> Survey:
    """The GPUs in CUDA_VISIBLE_DEVICES order. Empty without a driver or nvidia-ml-py."""
    wanted = os.environ.get(_VISIBLE)
    if wanted is not None and not wanted.strip()[:1].isalnum():  # as "" and "-1"
        return Survey()
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        return Survey()
    try:
        nvml.nvmlInit()
        driver, count = nvml.nvmlSystemGetDriverVersion(), nvml.nvmlDeviceGetCount()
    except nvml.NVMLError_LibraryNotFound:
        return Survey()
    except nvml.NVMLError as error:
        return Survey(faults=[f"NVML does not start: {error}"])
    cards = [_read_card(nvml, index, driver) for index in range(count)]
    if wanted is not None:
        cards = _choose(cards, wanted)
    gpus = [gpu for card in cards for gpu in card.gpus]
    # NCCL cannot join MIG instances, and most drivers show a process only one.
    whole = [gpu for gpu in gpus if gpu.instance is None]
    faults = [f"GPU {card.index} {card.fault}" for card in cards if card.fault]
    return Survey(whole or gpus[:1], faults)


def _read_card(nvml: Any, index: int, driver: str) -> _Card:
    try:
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        name, uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
    except nvml.NVMLError as error:
        return _Card(index, fault=f"cannot be read: {error}")
    card = NvidiaGpu(name, uuid, driver, nvml=nvml, handle=handle)
    if _answer(nvml, "nvmlDeviceGetComputeMode", handle) == nvml.NVML_COMPUTEMODE_PROHIBITED:
        return _Card(index, uuid, fault="is in the compute mode Prohibited")
    present_mode, _ = _answer(nvml, "nvmlDeviceGetMigMode", handle) or (None, None)
    if present_mode != nvml.NVML_DEVICE_MIG_ENABLE:
        return _Card(index, uuid, [card])
    instances = _mig_instances(card)
    return _Card(index, uuid, instances, "" if instances else "is in MIG mode, with no instance")


def _mig_instances(card: NvidiaGpu) -> list[NvidiaGpu]:
    nvml, found = card.nvml, []
    for place in range(_answer(nvml, "nvmlDeviceGetMaxMigDeviceCount", card.handle) or 0):
        with contextlib.suppress(nvml.NVMLError):  # an empty place, or another user's instance
            instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(card.handle, place)
            name, uuid = nvml.nvmlDeviceGetName(instance), nvml.nvmlDeviceGetUUID(instance)
            found.append(replace(card, name=name, uuid=uuid, instance=instance))
    return found


def _choose(cards: Sequence[_Card], wanted: str) -> list[_Card]:
    chosen: list[_Card] = []
    for entry in map(str.strip, wanted.split(",")):
        matches = [
            card
            for card in cards
            if entry == str(card.index) or (entry[:4] == "GPU-" and card.uuid.startswith(entry))
        ] or [
            replace(card, gpus=[gpu])
            for card in cards
            for gpu in card.gpus
            if entry[:4] == "MIG-" and gpu.uuid.startswith(entry)
        ]
        if not matches and entry[:4] in ("GPU-", "MIG-"):  # it may be one whose UUID is unknown
            return chosen + [card for card in cards if not card.uuid]
        if len(matches) != 1:  # CUDA, too, ignores everything from the first bad entry on
            break
        chosen += matches
    return chosen


ACCELERATOR = Accelerator(
    name="cuda",
    survey=_survey,
    visibility_variable=_VISIBLE,
    collectives="nccl",
    environment={
        "NCCL_DEBUG": "WARN",  # its exceptions name no cause, and its warnings do
        "NCCL_RAS_ENABLE": "0",  # its health monitor wants a fixed port, and peers that never pause
    },
)
