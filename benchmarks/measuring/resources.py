"""What all sides of a job share: the suite, the devices, the cores and the limits."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.accelerators.interface import Gpu
from benchmarks.config.plans import SuitePlan
from benchmarks.measuring.cpu_quota import usable_core_count
from benchmarks.processes.process_group import Isolation

_SPARE_SHARE = 4  # on a GPU machine, one core in this many imports for the next launch


@dataclass(frozen=True)
class JobResources:
    """JobResources are the plan, devices and limits that all sides of a job share."""

    plan: SuitePlan
    gpus: Sequence[Gpu]
    timeout_seconds: float
    stop: threading.Event
    images: str = ""
    isolation: Isolation = field(default_factory=Isolation)

    @property
    def device(self) -> str:
        return self.plan.device if self.gpus else "cpu"

    @property
    def cores(self) -> list[int]:
        """The cores that measured steps may use: those near the GPUs, where that is known."""
        allowed = os.sched_getaffinity(0)
        near = allowed & {core for gpu in self.gpus for core in gpu.near_cores}
        return sorted(near if len(near) >= self.plan.world_size else allowed)

    @property
    def threads(self) -> int:
        """The number of threads of each rank."""
        count = min(len(self.cores), usable_core_count())
        if self.gpus:
            count -= count // _SPARE_SHARE
        return self.plan.threads or max(1, count // self.plan.world_size)

    @property
    def sides_can_share_cores(self) -> bool:
        """Whether concurrent steps are possible: on a CPU, with one thread, as idle pools spin."""
        return not self.gpus and self.threads == 1
