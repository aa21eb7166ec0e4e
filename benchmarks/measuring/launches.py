"""One launch: fresh processes that serve case after case, together or one side at a time."""

import contextlib
import random
from collections.abc import Iterator, Sequence

from benchmarks.config.plans import CasePlan
from benchmarks.evidence import Conditions, Imported, Launch, Samples, Side
from benchmarks.measuring.side import Bench, RunningSide, SideSpec
from benchmarks.measuring.stopwatch import Stopwatch
from benchmarks.measuring.turns import ChooseTurns, take_turns


class Launcher:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.stopwatch = Stopwatch()
        self.imported: dict[Side, Imported] = {}
        self.furthest_step: dict[Side, int] = {}  # how far each side got in its last case

    @contextlib.contextmanager
    def start(self, specs: Sequence[SideSpec]) -> Iterator[dict[Side, RunningSide]]:
        """All sides import at once."""
        running: dict[Side, RunningSide] = {}
        try:
            with self.stopwatch.phase("imports"):
                for spec in specs:
                    running[spec.side] = RunningSide(spec, self._bench)
                    running[spec.side].send("load")
                for side, process in running.items():
                    self.imported[side] = process.check_imported()
            yield running
        finally:
            for side, process in running.items():
                self.furthest_step[side] = process.steps_done
                process.start_closing()
            for process in running.values():
                process.close()

    def together(
        self, sides: Sequence[RunningSide], case: CasePlan, choose_turns: ChooseTurns
    ) -> Launch:
        samples, conditions = take_turns(sides, case, self._bench, self.stopwatch, choose_turns)
        return Launch(case=case.id, sides=samples, conditions=conditions)

    def apart(self, specs: Sequence[SideSpec], case: CasePlan, choose_turns: ChooseTurns) -> Launch:
        """For sides that do not fit in memory together."""
        samples: dict[Side, Samples] = {}
        seen: list[Conditions] = []
        chosen: list[int] = []

        def same_turns(seconds: float, steps: int) -> int:
            chosen.append(choose_turns(2 * seconds, steps))
            return chosen[0]

        for spec in random.SystemRandom().sample(specs, len(specs)):
            with self.start([spec]) as running:
                launch = self.together([running[spec.side]], case, same_turns)
            own, earlier = launch.sides[spec.side], sum(len(s.order) for s in samples.values())
            own.order = [earlier + index for index in range(len(own.seconds))]
            samples[spec.side] = own
            seen.append(launch.conditions)
        worst = max(seen, key=lambda conditions: len(conditions.spoiled))
        return Launch(case=case.id, sides=samples, conditions=worst, interleaved=False)
