"""The next launch's processes, which import on spare cores while this launch is measured."""

import os
import random
from collections.abc import Sequence

from benchmarks.child.frameworks.registry import FRAMEWORKS
from benchmarks.measuring.cpu_quota import usable_core_count
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.side import RunningSide, SideSpec, close_all
from benchmarks.records.evidence import Side


class Standby:
    """A Standby holds the next launch's processes while they import.

    Each starts afresh: forks of one parent would share its memory layout, and so its speed.
    """

    def __init__(self, resources: JobResources) -> None:
        self._resources = resources
        self.wanted: Sequence[SideSpec] = ()
        self._sides: dict[Side, RunningSide] = {}
        self._has_cores = False

    def keep_off(self, measured_cores: Sequence[int]) -> None:
        """Let the standby sides import on unmeasured cores, or pause them if there are none."""
        spare = sorted(os.sched_getaffinity(0) - set(measured_cores))
        spare = spare[: max(0, usable_core_count() - len(measured_cores))]
        self._has_cores = bool(spare)
        for spec in random.SystemRandom().sample(self.wanted, len(self.wanted)) if spare else ():
            # A process on the GPU would be in the measured sides' way.
            opens_gpu = (
                self._resources.gpus and FRAMEWORKS[spec.framework.framework].opens_gpu_at_import
            )
            if spec.side not in self._sides and not opens_gpu:
                self._sides[spec.side] = RunningSide(spec, self._resources)
        for side in self._sides.values():
            if spare and not side.is_answering:
                side.pin(spare, split_by_rank=False)
                side.resume()
            else:
                side.pause()

    @property
    def works_ahead(self) -> bool:
        return self._has_cores and bool(self._sides)

    @property
    def is_importing(self) -> bool:
        return self._has_cores and not all(side.is_answering for side in self._sides.values())

    def take(self, spec: SideSpec) -> RunningSide:
        """The standby side for `spec`, or a new one. Its answer to `load` is yet to be read."""
        if (side := self._sides.pop(spec.side, None)) is None:
            return RunningSide(spec, self._resources)
        side.pin(sorted(os.sched_getaffinity(0)), split_by_rank=False)
        side.resume()
        return side

    def close(self) -> None:
        close_all(list(self._sides.values()))
        self._sides, self.wanted = {}, ()
