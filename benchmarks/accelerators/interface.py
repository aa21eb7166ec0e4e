"""The interface that an accelerator implements. "GPU" stands for any such device."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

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

    @property
    def device(self) -> DeviceAccess:
        return DeviceAccess(self.uuid, self.nodes)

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

    name: str  # that module's name, and the value of a pool's `device`
    survey: Callable[[], Survey]  # runs in the worker, so it must not open a device context
    visibility_variable: str
    collectives: str  # the backend of `torch.distributed`
    plugins: Sequence[str] = ()  # modules that add the device to a framework when imported
    environment: Mapping[str, str] = field(default_factory=dict)
