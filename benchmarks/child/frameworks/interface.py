"""The interface that a framework implements."""

from __future__ import annotations

import importlib
import os
import random
import sys
from typing import Any, Callable, ClassVar, Iterator

SEED = 20220501
_GPU_WORKSPACE_BYTES = 128 * 2**20  # cuBLAS keeps its own for good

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

    def __init__(self, device_type: str, rank: int = 0, world_size: int = 1) -> None:
        self.core = importlib.import_module(self.name)
        self.device_type, self.rank, self.world_size = device_type, rank, world_size
        self.on_gpu = device_type != "cpu"

    @classmethod
    def packages(cls) -> list[str]:
        return list(dict.fromkeys([cls.name, cls.vision, cls.transforms.partition(".")[0]]))

    @property
    def gpu(self) -> Any:
        """The device's module, such as `torch.cuda`."""
        return getattr(self.core, self.device_type)

    def start(self, threads: int, collectives: str, rendezvous: str) -> dict[str, Any]:
        """Set the process up, and return the settings that affect speed."""
        self.core.set_num_threads(threads)
        settings: dict[str, Any] = {"threads": threads}
        if self.on_gpu:
            if not self.gpu.is_available():
                device = self.device_type.upper()
                raise RuntimeError(f"this build of {self.name} cannot use {device} here")
            self.gpu.set_device(self.rank)
        if self.device_type == "cuda":
            settings.update(self.configure_cuda())
        if self.world_size > 1:
            self.join_ranks(collectives, rendezvous)
        return settings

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
            self.gpu.synchronize()

    def reset_gpu_memory(self) -> None:
        self.gpu.empty_cache()
        self.gpu.reset_peak_memory_stats()

    def peak_gpu_bytes(self) -> int | None:
        """The peak of allocated GPU memory, or None to make the runner ask the driver."""
        return int(self.gpu.max_memory_allocated())

    def gpu_memory_is_given_back(self) -> bool:
        return bool(self.gpu.memory_allocated() < _GPU_WORKSPACE_BYTES)

    def load_profiler(self) -> Any:
        name = self.name + ".profiler"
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


def is_switched_on(variable: str, default: bool = False) -> bool:
    value = os.environ.get(variable)
    return default if value is None else value.lower() in ("1", "true", "yes", "on", "y")


def tf32_is_permitted() -> bool:
    """Whether NVIDIA_TF32_OVERRIDE allows TF32. It overrules whatever a framework asks for."""
    return os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
