"""Times and counts operators, through the framework's own profiler."""

from __future__ import annotations

import gc
import importlib
import re
from typing import Any, Callable, Iterator

from .context import Backend

_OPERATOR = re.compile(r"\w+::\w+")  # as in aten::conv2d; the rest are scopes around operators
_AUTOGRAD_PREFIX = "autograd::engine::evaluate_function: "
_FINAL_WAIT = "cudaDeviceSynchronize"  # ours, and as long as whatever is still queued
_MOST_OPERATORS = 1000
_ON_HOST = " on the host"
_LONGEST_NAME = 100  # the runner cuts names there

Clock = Callable[[Any], float]  # an event's microseconds


class NoProfiler(Exception):
    pass


class Profiler:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.recording: Any = None

    def time(self, run: Callable[[], None], steps: int) -> dict[str, Any]:
        """Each operator's seconds and calls a step. Raises NoProfiler before `run` is called."""
        module = self.load()
        activities = [module.ProfilerActivity.CPU]
        if self.backend.on_gpu:
            activities.append(module.ProfilerActivity.CUDA)
        self.recording = None
        gc.collect()  # or the last recording would be collected in the middle of this one
        with module.profile(activities=activities) as self.recording:
            run()
        totals: dict[str, list[float]] = {}
        # An operator can get slower to launch while its kernels take as long as before.
        clocks = (
            {"": _device_time, _ON_HOST: _host_time} if self.backend.on_gpu else {"": _host_time}
        )
        for suffix, clock in clocks.items():
            for name, microseconds, calls in self.calls(clock):
                total = totals.setdefault(name[: _LONGEST_NAME - len(suffix)] + suffix, [0.0, 0])
                total[0] += max(0.0, microseconds) / 1e6
                total[1] += calls
        largest = sorted(totals.items(), key=lambda item: -item[1][0])[:_MOST_OPERATORS]
        return {
            name: {"seconds": seconds / steps, "calls": calls / steps}
            for name, (seconds, calls) in largest
        }

    def load(self) -> Any:
        name = self.backend.context.api + ".profiler"
        try:
            module = importlib.import_module(name)
        except ImportError:
            raise NoProfiler(f"this build has no {name}") from None
        if not hasattr(module, "profile"):
            raise NoProfiler(f"this build has no {name}.profile")
        return module

    def calls(self, clock: Clock) -> Iterator[tuple[str, float, int]]:
        """The operators that the code itself called, with all that they call in turn.

        A scope, such as an optimizer's step, counts only for what no operator in it claims.
        """
        waiting = [
            event
            for event in self.recording.events()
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

    def write_trace(self, path: str) -> bool:
        if not hasattr(self.recording, "export_chrome_trace"):  # OneFlow's has none
            return False
        self.recording.export_chrome_trace(path)
        return True


class OneFlowProfiler(Profiler):
    def load(self) -> Any:
        core = self.backend.core
        if core._oneflow_internal.flags.with_cuda() and not core.cuda.is_available():
            raise NoProfiler("the profiler of OneFlow's CUDA build aborts without a GPU")
        return super().load()

    def calls(self, clock: Clock) -> Iterator[tuple[str, float, int]]:
        """It records kernels, in a flat list."""
        for event in self.recording.events():
            if event.event_type.name == "Kernel":
                yield event.name, clock(event), 1


def _host_time(event: Any) -> float:
    return float(event.cpu_time_total or 0)


def _device_time(event: Any) -> float:
    renamed = hasattr(event, "device_time_total")
    return float((event.device_time_total if renamed else event.cuda_time_total) or 0)


def profiler_for(backend: Backend) -> Profiler:
    return OneFlowProfiler(backend) if backend.context.api == "oneflow" else Profiler(backend)
