"""The interface that a framework implements."""

from __future__ import annotations

import importlib
import os
import random
import sys
from collections import Counter
from types import FrameType
from typing import Any, Callable, ClassVar, Iterator

SEED = 20220501
_GPU_WORKSPACE_BYTES = 128 * 2**20  # cuBLAS keeps its own for good
# The argument from which each of these functions starts a backward pass.
_ROOTS = {"backward": "tensors", "grad": "outputs"}

EventClock = Callable[[Any], float]  # the microseconds of a profiler's event


class NoProfiler(Exception):
    pass


class FrameworkAdapter:
    """A FrameworkAdapter controls one framework in a measured process.

    The methods assume PyTorch's API, so a subclass overrides only what its framework does
    differently. Nothing before `start` may create a thread pool or a device context.
    """

    name: ClassVar[str]  # what is imported, and the value of `framework` in a project's file
    label: ClassVar[str]
    vision: ClassVar[str]  # the package with its models and datasets
    transforms: ClassVar[str]  # the module with timm's `create_transform`
    cuda_environment: ClassVar[dict[str, str]] = {}
    opens_gpu_at_import: ClassVar[bool] = False
    ddp_takes_device_ids: ClassVar[bool] = False

    def __init__(
        self, device_type: str, rank: int = 0, world_size: int = 1, core: Any = None
    ) -> None:
        self.package: str = core.__name__ if core else self.name
        self.core = core or importlib.import_module(self.name)
        self.device_type, self.rank, self.world_size = device_type, rank, world_size
        self.on_gpu = device_type != "cpu"

    @classmethod
    def packages(cls) -> list[str]:
        return list(dict.fromkeys([cls.name, cls.vision, cls.transforms.partition(".")[0]]))

    @property
    def gpu(self) -> Any:
        """The device's module, such as `torch.cuda`."""
        return getattr(self.core, self.device_type, None)

    def ask_gpu(self, function: str, *arguments: Any) -> Any:
        """Call a function of the device's module. None if it has no such function."""
        return getattr(self.gpu, function, lambda *_: None)(*arguments)

    def start(self, threads: int, collectives: str, rendezvous: str) -> dict[str, Any]:
        """Set the process up, and return the settings that affect speed."""
        self.core.set_num_threads(threads)
        settings: dict[str, Any] = {"threads": threads}
        if self.on_gpu:
            if not self.has_device():
                device = self.device_type.upper()
                raise RuntimeError(f"this build of {self.package} cannot use {device} here")
            self.ask_gpu("set_device", self.rank)
        if self.device_type == "cuda":
            settings.update(self.configure_cuda())
        if self.world_size > 1:
            self.join_ranks(collectives, rendezvous)
        return settings

    def has_device(self) -> bool:
        return bool(self.ask_gpu("is_available"))

    def configure_cuda(self) -> dict[str, Any]:
        """Set cuDNN and TF32 as docs/gpu.md describes, and return what holds."""
        return {}

    def join_ranks(self, collectives: str, rendezvous: str) -> None:
        self.core.distributed.init_process_group(
            collectives,
            init_method="file://" + rendezvous,
            rank=self.rank,
            world_size=self.world_size,
        )

    def seed(self) -> None:
        seed = SEED + self.rank
        random.seed(seed)
        self.core.manual_seed(seed)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(seed)

    def synchronize(self) -> None:
        if self.on_gpu:
            self.ask_gpu("synchronize")

    def reset_gpu_memory(self) -> None:
        self.ask_gpu("empty_cache")
        self.ask_gpu("reset_peak_memory_stats")

    def peak_gpu_bytes(self) -> int | None:
        """The peak of allocated GPU memory, or None to make the runner ask the driver."""
        peak = self.ask_gpu("max_memory_allocated") or self.ask_gpu("driver_allocated_memory")
        return int(peak) if peak else None

    def gpu_bytes_in_use(self) -> int | None:
        in_use = self.ask_gpu("memory_allocated")
        return self.ask_gpu("current_allocated_memory") if in_use is None else int(in_use)

    def gpu_memory_is_given_back(self) -> bool:
        in_use = self.gpu_bytes_in_use()
        return in_use is not None and in_use < _GPU_WORKSPACE_BYTES

    def operator_names(self) -> list[str]:
        """The operators that the framework has, whether they run or not."""
        return []

    def count_operators(self, run: Callable[[], None]) -> Counter[str]:
        """The framework's native functions that Python calls, and the nodes of a backward pass."""
        calls: Counter[str] = Counter()
        package = self.package.partition(".")[0]

        def note(frame: FrameType, event: str, function: Any) -> None:
            if event == "c_call":
                owner = function.__module__ or type(function.__self__).__name__
                if owner.partition(".")[0] in (package, "Tensor", "Parameter"):
                    calls[function.__name__] += 1
            elif event == "call" and frame.f_code.co_name in _ROOTS:
                calls.update(_backward_nodes(frame.f_locals.get(_ROOTS[frame.f_code.co_name])))

        sys.setprofile(note)
        try:
            run()
        finally:
            sys.setprofile(None)
        return calls

    def load_profiler(self) -> Any:
        name = self.package + ".profiler"
        try:
            module = importlib.import_module(name)
        except ImportError:
            raise NoProfiler(f"this build has no {name}") from None
        if not hasattr(module, "profile"):
            raise NoProfiler(f"this build has no {name}.profile")
        return module

    def operator_calls(self, profile: Any, clock: EventClock) -> Iterator[tuple[str, float, int]]:
        """The name, microseconds and number of calls of each operator event in a profile."""
        return iter(())


def _backward_nodes(loss: Any) -> list[str]:
    nodes: dict[int, Any] = {}
    waiting = [getattr(loss, "grad_fn", None)]
    while waiting:
        node = waiting.pop()
        if node is not None and id(node) not in nodes:
            nodes[id(node)] = node
            waiting += [
                each[0] if isinstance(each, tuple) else each for each in node.next_functions
            ]
    return [node.name() for node in nodes.values()]


def is_switched_on(variable: str, default: bool = False) -> bool:
    value = os.environ.get(variable)
    return default if value is None else value.lower() in ("1", "true", "yes", "on", "y")


def tf32_is_permitted() -> bool:
    """Whether NVIDIA_TF32_OVERRIDE allows TF32. It overrules whatever a framework asks for."""
    return os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
