"""The interface that an accelerator implements. "GPU" stands for any such device."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.processes.sandbox import DeviceAccess


@dataclass(frozen=True)
class GpuState:
    processes: int = 0
    mhz: int | None = None
    celsius: int | None = None
    throttling: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Gpu:
    """A Gpu is one device. A subclass overrides the questions that its driver can answer."""

    name: str
    uuid: str  # its entry in the accelerator's `visibility_variable`
    driver: str
    nodes: tuple[str, ...] = ()  # the files in /dev that a process needs
    files: tuple[str, ...] = ()  # the driver's settings and libraries outside /usr

    @property
    def device(self) -> DeviceAccess:
        return DeviceAccess(self.uuid, self.nodes, files=self.files)

    @property
    def exclusive(self) -> bool:
        """Whether only one process at a time may use it."""
        return False

    @property
    def near_cores(self) -> frozenset[int]:
        """The cores of its NUMA node. Empty if that is unknown."""
        return frozenset()

    def state(self) -> GpuState:
        return GpuState()

    def is_idle(self) -> bool:
        return True

    def bytes_held_by(self, pids: Collection[int]) -> int:
        return 0


@dataclass(frozen=True)
class Survey:
    """The usable GPUs, and a sentence on each that should be usable and is not."""

    gpus: Sequence[Gpu] = ()
    faults: Sequence[str] = ()


@dataclass(frozen=True)
class Accelerator:
    """An Accelerator is a kind of GPU that frameworks drive through a module like `torch.cuda`."""

    name: str  # the value of a pool's `device`, and that module's name unless `driven_as` is set
    survey: Callable[[], Survey]  # runs in the worker, so it must not open a device context
    visibility_variable: str
    collectives: str  # the backend of `torch.distributed`
    plugins: Sequence[str] = ()  # modules that add the device when imported, as `{framework}_npu`
    environment: Mapping[str, str] = field(default_factory=dict)
    driven_as: str = ""
    counting_variable: str = ""  # a second filter, which counts the visible devices from zero
    on_request: bool = False  # a machine that merely has one goes on measuring its CPU

    @property
    def device_type(self) -> str:
        return self.driven_as or self.name


def visible(gpus: Sequence[Gpu], variable: str) -> list[Gpu]:
    """The GPUs that a variable lists, by index or by `uuid`. All of them if it is not set."""
    if (wanted := os.environ.get(variable)) is None:
        return list(gpus)
    named = {str(index): gpu for index, gpu in enumerate(gpus)} | {gpu.uuid: gpu for gpu in gpus}
    return [named[entry] for entry in map(str.strip, wanted.split(",")) if entry in named]


def read_fact(file: Path) -> str:
    """The text of one of the kernel's files, or nothing if the driver does not offer it."""
    try:
        return file.read_text().strip()
    except OSError:
        return ""
