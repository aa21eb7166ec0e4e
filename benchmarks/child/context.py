"""What a suite is given, and the few places where PyTorch and OneFlow differ."""

from __future__ import annotations

import importlib
import os
import random
import sys
from typing import Any, Callable, NoReturn

SEED = 20220501
_GPU_WORKSPACES = 128 * 2**20  # cuBLAS keeps its own for good


class SkippedCase(Exception):
    pass


class Context:
    """The second argument of a suite's `setup(case, context)`.

    `framework` is the imported module under test, `api` is "torch" or "oneflow", and `device` is
    what to pass to `.to()`. `rank` and `world_size` place this process among its peers.
    """

    def __init__(self, framework: Any, api: str, device: str, rank: int, world_size: int) -> None:
        self.framework = framework
        self.api = api
        self.device = device
        self.rank = rank
        self.world_size = world_size
        self._on_phase: Callable[[str], None] | None = None

    @property
    def vision(self) -> Any:
        """torchvision or flowvision."""
        return importlib.import_module("flowvision" if self.api == "oneflow" else "torchvision")

    def distribute(self, model: Any) -> Any:
        """Wrap the model in DistributedDataParallel when there are several ranks."""
        if self.world_size == 1:
            return model
        wrap = self.framework.nn.parallel.DistributedDataParallel
        if self.api == "torch" and self.device != "cpu":
            return wrap(model, device_ids=[self.rank])
        return wrap(model)

    def phase(self, name: str) -> None:
        """Within a step: what follows belongs to this phase. It does nothing in timed steps."""
        if self._on_phase:
            self._on_phase(name)

    def skip(self, reason: str) -> NoReturn:
        """Mark this case `skipped`."""
        raise SkippedCase(reason)


class Backend:
    """Device control through torch itself, so that a framework built on it needs none.

    Nothing before `start` makes a thread pool, a CUDA context or a process group.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self.core = importlib.import_module(context.api)
        self.on_gpu = context.device != "cpu"

    def start(self, threads: int, rendezvous: str) -> dict[str, Any]:
        """Set the process up, and return the settings that affect speed."""
        self.core.set_num_threads(threads)
        settings: dict[str, Any] = {"threads": threads}
        if self.on_gpu:
            if not self.core.cuda.is_available():
                raise RuntimeError(f"this build of {self.context.api} cannot use CUDA here")
            self.core.cuda.set_device(self.context.rank)
            settings.update(self.tune_gpu())
        if self.context.world_size > 1:
            self.join_ranks(rendezvous)
        return settings

    def tune_gpu(self) -> dict[str, Any]:
        backends = self.core.backends
        backends.cudnn.benchmark = True
        # Before 2.2, `cuda.matmul` answers an unknown name with AssertionError, so ask cuDNN.
        if hasattr(backends.cudnn, "conv"):
            backends.cuda.matmul.fp32_precision = "ieee"
            backends.cudnn.conv.fp32_precision = "tf32"
            backends.cudnn.rnn.fp32_precision = "tf32"
        else:
            backends.cuda.matmul.allow_tf32 = False
            backends.cudnn.allow_tf32 = True
        return {
            "cuda": self.core.version.cuda,
            "cudnn": backends.cudnn.version(),
            "cudnn_benchmark": True,
            "tf32_convolutions": _tf32_is_permitted(),
            "tf32_matmul": _tf32_is_permitted() and _switch("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"),
        }

    def join_ranks(self, rendezvous: str) -> None:
        self.core.distributed.init_process_group(
            "nccl" if self.on_gpu else "gloo",
            init_method="file://" + rendezvous,
            rank=self.context.rank,
            world_size=self.context.world_size,
        )

    def seed(self) -> None:
        seed = SEED + self.context.rank
        random.seed(seed)
        self.core.manual_seed(seed)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(seed)

    def synchronize(self) -> None:
        if self.on_gpu:
            self.core.cuda.synchronize()

    def end_autotuning(self) -> None:
        """Keep the scratch memory of cuDNN's trials out of the peak, and give it back."""
        if self.on_gpu:
            self.synchronize()
            self.reset_gpu_memory()

    def reset_gpu_memory(self) -> None:
        self.core.cuda.empty_cache()
        self.core.cuda.reset_peak_memory_stats()

    def peak_gpu_bytes(self) -> int | None:
        return int(self.core.cuda.max_memory_allocated())

    def gpu_memory_is_given_back(self) -> bool:
        return bool(self.core.cuda.memory_allocated() < _GPU_WORKSPACES)


class OneFlowBackend(Backend):
    def tune_gpu(self) -> dict[str, Any]:
        """Only the environment sets these. Later builds have a `cudnn.benchmark` that is unused."""
        matmul = _switch("ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION", default=True)
        return {
            "cudnn_benchmark": False,  # eager convolutions always go by cuDNN's heuristics
            "tf32_convolutions": _tf32_is_permitted(),
            "tf32_matmul": _tf32_is_permitted() and matmul,
        }

    def join_ranks(self, rendezvous: str) -> None:
        """OneFlow joins its ranks at import, from the environment."""

    def synchronize(self) -> None:
        # Its virtual machine queues work on the CPU too.
        self.core._oneflow_internal.eager.Sync()
        super().synchronize()

    def reset_gpu_memory(self) -> None:
        self.core.cuda.empty_cache()

    def peak_gpu_bytes(self) -> int | None:
        """It keeps no peak counter, so the runner asks the driver."""
        return None

    def gpu_memory_is_given_back(self) -> bool:
        """There is no telling, and its DistributedDataParallel never frees a model."""
        return False


def backend_for(context: Context) -> Backend:
    return OneFlowBackend(context) if context.api == "oneflow" else Backend(context)


def _switch(variable: str, default: bool = False) -> bool:
    value = os.environ.get(variable)
    return default if value is None else value.lower() in ("1", "true", "yes", "on", "y")


def _tf32_is_permitted() -> bool:
    """NVIDIA's libraries obey this variable, whatever a framework asks of them."""
    return os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
