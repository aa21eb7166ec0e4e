"""Times and counts operators, through the framework's own profiler."""

from __future__ import annotations

import gc
from typing import Any, Callable

from .frameworks.interface import FrameworkAdapter

_MOST_OPERATORS = 1000
_ON_HOST = " on the host"
_LONGEST_NAME = 100  # the runner cuts names there


class Profiler:
    def __init__(self, adapter: FrameworkAdapter) -> None:
        self.adapter = adapter
        self.recording: Any = None

    def time(self, run: Callable[[], None], steps: int) -> dict[str, Any]:
        """Each operator's seconds and calls a step. Raises NoProfiler before `run` is called."""
        module = self.adapter.load_profiler()
        activities = [module.ProfilerActivity.CPU]
        if self.adapter.on_gpu:
            activities.append(getattr(module.ProfilerActivity, self.adapter.device_type.upper()))
        self.recording = None
        gc.collect()  # or the last recording would be collected in the middle of this one
        with module.profile(activities=activities) as self.recording:
            run()
        totals: dict[str, list[float]] = {}
        # An operator can get slower to launch while its kernels take as long as before.
        clocks = (
            {"": _device_time, _ON_HOST: _host_time} if self.adapter.on_gpu else {"": _host_time}
        )
        for suffix, clock in clocks.items():
            for name, microseconds, calls in self.adapter.operator_calls(self.recording, clock):
                total = totals.setdefault(name[: _LONGEST_NAME - len(suffix)] + suffix, [0.0, 0])
                total[0] += max(0.0, microseconds) / 1e6
                total[1] += calls
        largest = sorted(totals.items(), key=lambda item: -item[1][0])[:_MOST_OPERATORS]
        return {
            name: {"seconds": seconds / steps, "calls": calls / steps}
            for name, (seconds, calls) in largest
        }

    def write_trace(self, path: str) -> bool:
        if not hasattr(self.recording, "export_chrome_trace"):  # OneFlow's has none
            return False
        self.recording.export_chrome_trace(path)
        return True


def _host_time(event: Any) -> float:
    return float(event.cpu_time_total or 0)


def _device_time(event: Any) -> float:
    renamed = hasattr(event, "device_time_total")
    return float((event.device_time_total if renamed else event.cuda_time_total) or 0)
