"""OneFlow 0.9 or later."""

from __future__ import annotations

from typing import Any, Iterator

from .interface import EventClock, FrameworkAdapter, NoProfiler, is_switched_on, tf32_is_permitted

_TF32_MATMUL = "ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION"  # it leaves convolutions alone


class OneFlow(FrameworkAdapter):
    name, label = "oneflow", "OneFlow"
    vision, transforms = "flowvision", "flowvision.data"
    cuda_environment = {_TF32_MATMUL: "0"}  # as in PyTorch
    opens_gpu_at_import = True

    def configure_cuda(self) -> dict[str, Any]:
        """Report the settings, which only the environment sets: `cudnn.benchmark` is unused."""
        return {
            "cudnn_benchmark": False,  # eager convolutions always go by cuDNN's heuristics
            "tf32_convolutions": tf32_is_permitted(),
            "tf32_matmul": tf32_is_permitted() and is_switched_on(_TF32_MATMUL, default=True),
        }

    def join_ranks(self, collectives: str, rendezvous: str) -> None:
        """Do nothing, as OneFlow joins its ranks at import, from the environment."""

    def synchronize(self) -> None:
        # Its virtual machine queues work on the CPU too.
        self.core._oneflow_internal.eager.Sync()
        super().synchronize()

    def has_device(self) -> bool:
        """A plug-in's device, such as `npu`, may have no module of its own."""
        return self.gpu is None or super().has_device()

    def operator_names(self) -> list[str]:
        return dir(self.core._C)

    def peak_gpu_bytes(self) -> int | None:
        """None, as OneFlow keeps no peak counter."""
        return None

    def gpu_memory_is_given_back(self) -> bool:
        """False: OneFlow cannot tell, and its DistributedDataParallel never frees a model."""
        return False

    def load_profiler(self) -> Any:
        if self.core._oneflow_internal.flags.with_cuda() and not self.core.cuda.is_available():
            raise NoProfiler("the profiler of OneFlow's CUDA build aborts without a GPU")
        return super().load_profiler()

    def operator_calls(self, profile: Any, clock: EventClock) -> Iterator[tuple[str, float, int]]:
        """The profile's kernels, which OneFlow records as a flat list."""
        for event in profile.events():
            if event.event_type.name == "Kernel":
                yield event.name, clock(event), 1
