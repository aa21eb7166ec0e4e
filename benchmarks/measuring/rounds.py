"""Rounds of turns: each side takes the same steps, one side after the other in random order."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.measuring import pacing
from benchmarks.measuring.concurrent import joined, load_concurrently, step_concurrently
from benchmarks.measuring.conditions import ConditionWatch
from benchmarks.measuring.side import RunningSide
from benchmarks.measuring.turn import Turn
from benchmarks.records.evidence import ConcurrentTurn, Side


@dataclass(frozen=True)
class TakenTurn:
    turn: Turn
    place: int  # among all sides' turns
    disturbed: bool

    @property
    def own_seconds(self) -> float:
        return self.turn.seconds - (self.turn.core_wait or 0.0)


class Rounds:
    """Rounds runs the sides' turns in lockstep, so that those of a round do the same work."""

    def __init__(
        self, sides: Sequence[RunningSide], burst: int, watch: ConditionWatch, places: Iterator[int]
    ) -> None:
        self.sides, self.burst = sides, burst
        self.prefetches = burst > 1
        self.steps = burst  # of a turn: always whole bursts
        self.turns: dict[Side, list[TakenTurn]] = {side.side: [] for side in sides}
        self.concurrent: dict[Side, ConcurrentTurn] = {}
        self._watch, self._places = watch, places
        self._flips: list[bool] = []

    def __len__(self) -> int:
        return len(self.turns[self.sides[0].side])

    @property
    def undisturbed(self) -> int:
        rounds = zip(*self.turns.values(), strict=True)
        return sum(not any(taken.disturbed for taken in each) for each in rounds)

    @property
    def round_seconds(self) -> float:
        return self.seconds / len(self)

    @property
    def seconds(self) -> float:
        return sum(taken.turn.seconds for turns in self.turns.values() for taken in turns)

    def play(self) -> None:
        if not self._flips:  # random, but each side goes first equally often
            self._flips = random.SystemRandom().sample([False, True] * 2, 4)
        for side in self.sides[::-1] if self._flips.pop() else self.sides:
            self._watch.start_turn()
            turn = side.turn(self.steps)
            disturbed = self._watch.end_turn(
                turn.all_cpu, core_wait_is_known=turn.core_wait is not None
            )
            self.turns[side.side].append(TakenTurn(turn, next(self._places), disturbed))

    def play_concurrently(self, turns: int) -> None:
        """Take `turns` turns' worth of concurrent steps, and add them to those so far."""
        if not (steps := turns * self.steps):
            return
        if self.prefetches:
            taken = load_concurrently(self.sides, steps, self.burst)
        else:
            taken = step_concurrently(self.sides, steps)
        for side, turn in taken.items():
            self.concurrent[side] = joined(self.concurrent.get(side), turn)

    def warm_up(self) -> None:
        """Play rounds until warm, and settle the steps in a turn. Rounds already warm are kept."""
        history: list[list[float]] = [[] for _ in self.sides]
        handovers: list[float] = []
        started = time.monotonic()
        while True:
            self.play()
            for turns, times in zip(self.turns.values(), history, strict=True):
                times.append(turns[-1].own_seconds / self.steps)
                handovers.append(turns[-1].turn.wall - turns[-1].turn.seconds)
            wanted = pacing.steps_per_turn(
                max(times[-1] for times in history), handovers, self.burst
            )
            if not 1 / 3 <= wanted / self.steps <= 3 / 2 and len(history[0]) < pacing.MOST_WARMUP:
                self.steps = min(wanted, self.steps * 10)
                self._keep_last(0)
            elif pacing.is_warm(history, time.monotonic() - started):
                self._keep_last(pacing.warm_rounds(history))
                return

    def drop_late_warmup(self) -> int:
        """Drop the leading rounds that proved to be warm-up, and return how many."""
        times = [[taken.own_seconds for taken in turns] for turns in self.turns.values()]
        late = max(map(pacing.late_warmup, times))
        self._keep_last(len(self) - late)
        return late

    def _keep_last(self, rounds: int) -> None:
        dropped = max(0, len(self) - rounds)
        for turns in self.turns.values():
            del turns[:dropped]
