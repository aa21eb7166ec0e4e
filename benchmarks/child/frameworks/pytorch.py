"""PyTorch 1.10 or later, and any framework that is built on it."""

from __future__ import annotations

import re
from typing import Any, Iterator

from .interface import EventClock, FrameworkAdapter, is_switched_on, tf32_is_permitted

_OPERATOR = re.compile(r"\w+::\w+")  # as in aten::conv2d; the rest are scopes around operators
_AUTOGRAD_PREFIX = "autograd::engine::evaluate_function: "
_FINAL_WAIT = "cudaDeviceSynchronize"  # ours, and as long as whatever is still queued


class PyTorch(FrameworkAdapter):
    name, label = "torch", "PyTorch"
    vision, transforms = "torchvision", "timm.data"
    # Libraries call `cuda.is_available()` at import. That must not start the driver yet.
    cuda_environment = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    ddp_takes_device_ids = True

    def configure_cuda(self) -> dict[str, Any]:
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
        matmul = is_switched_on("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
        return {
            "cuda": self.core.version.cuda,
            "cudnn": backends.cudnn.version(),
            "cudnn_benchmark": True,
            "tf32_convolutions": tf32_is_permitted(),
            "tf32_matmul": tf32_is_permitted() and matmul,
        }

    def operator_calls(self, profile: Any, clock: EventClock) -> Iterator[tuple[str, float, int]]:
        """The operators that the code itself called, each with all that it calls in turn.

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
            wraps_its_namesake = event.name.startswith(_AUTOGRAD_PREFIX)
            yield event.name.replace(_AUTOGRAD_PREFIX, ""), microseconds, not wraps_its_namesake
