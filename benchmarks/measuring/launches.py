"""One launch: fresh processes that serve case after case, together or one side at a time."""

import contextlib
import dataclasses
import random
from collections.abc import Iterator, Sequence

from benchmarks.config.plans import CasePlan
from benchmarks.measuring.inspection import Inspection
from benchmarks.measuring.pacing import Pace
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.side import RunningSide, SideSpec, close_all
from benchmarks.measuring.standby import Standby
from benchmarks.measuring.stopwatch import Stopwatch
from benchmarks.measuring.timed_case import ChoosePace, TimedCase
from benchmarks.records.evidence import Conditions, Imported, Launch, Samples, Side


class Launcher:
    """A Launcher starts the sides' processes, and measures cases in them."""

    def __init__(self, resources: JobResources) -> None:
        self._resources = resources
        self.stopwatch = Stopwatch()
        self.standby = Standby(resources)
        self.imported: dict[Side, Imported] = {}
        self.furthest_step: dict[Side, int] = {}  # how far each side got in its last case
        self._running: dict[Side, RunningSide] = {}

    @contextlib.contextmanager
    def start(self, specs: Sequence[SideSpec]) -> Iterator[dict[Side, RunningSide]]:
        """Start the sides and import their frameworks in parallel, reusing any on standby."""
        running = self._running = {}
        try:
            with self.stopwatch.phase("imports"):
                for spec in random.SystemRandom().sample(specs, len(specs)):  # none is always first
                    running[spec.side] = self.standby.take(spec)
                for process in (running[spec.side] for spec in specs):
                    process.receive()
                    process.send("start")
                for spec in specs:
                    self.imported[spec.side] = running[spec.side].check_imported()
            yield running
        finally:
            self.furthest_step |= {side: process.steps_done for side, process in running.items()}
            close_all(list(running.values()))

    def together(
        self,
        sides: Sequence[RunningSide],
        case: CasePlan,
        choose_pace: ChoosePace,
        inspection: Inspection,
    ) -> Launch:
        timed = TimedCase(sides, case, self._resources, self.stopwatch, self.standby)
        # A side that sits this case out is paused, but still has its place on the GPU.
        return timed.measure(choose_pace, len(self._running), inspection)

    def release(self, sides: Sequence[RunningSide]) -> bool:
        """Free the sides' case. Returns False if one keeps its memory, and so cannot be reused."""
        for side in sides:
            side.send_release()
        return all([side.receive_release() for side in sides])  # noqa: C419  Each must be heard.

    def apart(
        self,
        specs: Sequence[SideSpec],
        case: CasePlan,
        choose_pace: ChoosePace,
        inspection: Inspection,
    ) -> Launch:
        """Measure a case one side at a time, for sides that cannot share the device."""
        self.standby.close()
        samples: dict[Side, Samples] = {}
        seen: list[Conditions] = []
        chosen: list[Pace] = []

        def same_pace(seconds: float, steps: int, concurrent: bool) -> Pace:
            chosen.append(choose_pace(2 * seconds, steps, concurrent))
            return dataclasses.replace(chosen[0], spare_turns=0)

        for spec in random.SystemRandom().sample(specs, len(specs)):
            with self.start([spec]) as running:
                launch = self.together([running[spec.side]], case, same_pace, inspection)
            own, earlier = launch.sides[spec.side], sum(len(s.order) for s in samples.values())
            own.order = [earlier + index for index in range(len(own.seconds))]
            samples[spec.side] = own
            seen.append(launch.conditions)
        worst = max(seen, key=lambda conditions: len(conditions.spoiled))
        return Launch(case=case.id, sides=samples, conditions=worst, interleaved=False)
