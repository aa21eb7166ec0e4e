"""PyTorch 1.10 or later, and any framework that is built on it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Callable, Iterator

from .interface import EventClock, FrameworkAdapter, NoProfiler, is_switched_on, tf32_is_permitted

_OPERATOR = re.compile(r"\w+::\w+")  # as in aten::conv2d; the rest are scopes around operators
_AUTOGRAD_PREFIX = "autograd::engine::evaluate_function: "
# Paceline's own final wait. It lasts as long as the queued work, so it is left out.
_FINAL_WAIT = "cudaDeviceSynchronize"


class PyTorch(FrameworkAdapter):
    name, label = "torch", "PyTorch"
    vision, transforms = "torchvision", "timm.data"
    # Libraries call `cuda.is_available()` at import. That must not start the driver yet.
    cuda_environment = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    ddp_takes_device_ids = True

    def configure_cuda(self) -> dict[str, Any]:
        """Fix the cuDNN and TF32 settings, and return them for the record."""
        backends = self.core.backends
        backends.cudnn.benchmark = True
        # Newer versions have `fp32_precision`. Detect that on cuDNN, because before 2.2, hasattr
        # on `cuda.matmul` raises AssertionError.
        if hasattr(backends.cudnn, "conv"):
            backends.cuda.matmul.fp32_precision = "ieee"
            backends.cudnn.conv.fp32_precision = "tf32"
            backends.cudnn.rnn.fp32_precision = "tf32"
        else:
            backends.cuda.matmul.allow_tf32 = False
            backends.cudnn.allow_tf32 = True
        matmul = is_switched_on("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
        return {
            "cuda": self.core.version.cuda,
            "cudnn": backends.cudnn.version(),
            "cudnn_benchmark": True,
            "tf32_convolutions": tf32_is_permitted(),
            "tf32_matmul": tf32_is_permitted() and matmul,
        }

    def operator_names(self) -> list[str]:
        names: list[str] = getattr(
            getattr(self.core, "_C", None), "_dispatch_get_all_op_names", list
        )()
        return [name.partition(".")[0] for name in names]

    def count_operators(self, run: Callable[[], None]) -> Counter[str]:
        """The dispatcher's operators, nested ones too. Watching only the host leaves CUPTI off."""
        try:
            profiler = self.load_profiler()
        except NoProfiler:
            return super().count_operators(run)
        with profiler.profile(activities=[profiler.ProfilerActivity.CPU]) as profile:
            run()
        return Counter(each.name for each in profile.events() if _OPERATOR.fullmatch(each.name))

    def operator_calls(self, profile: Any, clock: EventClock) -> Iterator[tuple[str, float, int]]:
        """The name, microseconds and calls of each top-level operator, nested ones included.

        A scope, such as an optimizer's step, counts only for what no operator in it claims.
        """
        waiting = [
            event
            for event in profile.events()
            if event.cpu_parent is None
            and event.device_type.name == "CPU"
            and event.name != _FINAL_WAIT
        ]
        while waiting:
            event = waiting.pop()
            microseconds = clock(event)
            if not _OPERATOR.fullmatch(event.name):
                waiting += event.cpu_children
                microseconds -= sum(map(clock, event.cpu_children))
            # Autograd's wrapper has a child of the same name, which counts as the call.
            calls = 0 if event.name.startswith(_AUTOGRAD_PREFIX) else 1
            yield event.name.replace(_AUTOGRAD_PREFIX, ""), microseconds, calls
