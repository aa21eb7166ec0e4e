"""Takes one case through set-up, warm-up and timed turns, on sides that are running."""

import itertools
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from benchmarks.config.plans import CasePlan
from benchmarks.evidence import Conditions, Samples, Side
from benchmarks.measuring import pacing
from benchmarks.measuring.conditions import ConditionWatch, idlest_cores
from benchmarks.measuring.side import Bench, RunningSide
from benchmarks.measuring.stopwatch import Stopwatch

# A side that reports under half of what the runner saw, this much aside, has a false clock.
_CLOCK_SLACK_SECONDS = 0.02
_COLD_STEPS = 2  # the second is the first to find the optimizer's state in place

# Given the seconds of a round and the steps in a turn, it returns the number of turns.
ChooseTurns = Callable[[float, int], int]


class CaseSkipped(Exception):
    def __init__(self, side: Side, reason: str) -> None:
        super().__init__(reason)
        self.side = side


@dataclass
class _Track:
    """One side's turns that count so far."""

    process: RunningSide
    seconds: list[float] = field(default_factory=list)
    wall_seconds: list[float] = field(default_factory=list)
    order: list[int] = field(default_factory=list)


class _Group:
    """Sides that keep in step, so that the turns of a round do the very same work."""

    def __init__(self, sides: Sequence[RunningSide], places: Iterator[int], steps: int) -> None:
        self.tracks = [_Track(side) for side in sides]
        self.steps = steps
        self._places = places
        self._flips: list[bool] = []

    @property
    def rounds(self) -> int:
        return len(self.tracks[0].seconds)

    @property
    def round_seconds(self) -> float:
        return sum(track.seconds[-1] for track in self.tracks) * self.steps

    def play_round(self) -> None:
        if not self._flips:  # random, but each side goes first equally often
            self._flips = random.SystemRandom().sample([False, True] * 2, 4)
        for track in self.tracks[::-1] if self._flips.pop() else self.tracks:
            seconds, wall = track.process.turn(self.steps)
            track.seconds.append(seconds / self.steps)
            track.wall_seconds.append(wall)
            track.order.append(next(self._places))

    def keep_last(self, rounds: int) -> None:
        dropped = max(0, self.rounds - rounds)
        for track in self.tracks:
            del track.seconds[:dropped], track.wall_seconds[:dropped], track.order[:dropped]

    def warm_up(self) -> None:
        """Also settles the steps in a turn. The rounds that prove the sides warm are kept."""
        history: list[list[float]] = [[] for _ in self.tracks]
        handovers: list[float] = []
        multiple, started = self.steps, time.monotonic()
        while True:
            self.play_round()
            for track, turns in zip(self.tracks, history, strict=True):
                turns.append(track.seconds[-1])
                handovers.append(track.wall_seconds[-1] - turns[-1] * self.steps)
            wanted = pacing.steps_per_turn(max(turns[-1] for turns in history), handovers, multiple)
            if not 2 / 3 <= wanted / self.steps <= 3 / 2 and len(history[0]) < pacing.MOST_WARMUP:
                self.steps = min(wanted, self.steps * 10)
                self.keep_last(0)
            elif pacing.is_warm(history, time.monotonic() - started):
                self.keep_last(2)
                return

    def drop_late_warmup(self) -> None:
        late = max(pacing.late_warmup(track.seconds) for track in self.tracks)
        self.keep_last(self.rounds - late)


def take_turns(
    sides: Sequence[RunningSide],
    case: CasePlan,
    bench: Bench,
    stopwatch: Stopwatch,
    choose_turns: ChooseTurns,
) -> tuple[dict[Side, Samples], Conditions]:
    with stopwatch.phase("set-up"):
        _prepare(sides, case)
    with stopwatch.phase("warm-up"):
        _take_cold_steps(sides, bench)
    cores = _pin(sides, case, bench)
    watch = ConditionWatch(
        cores, lambda: sum(side.cpu_seconds() for side in sides), bench.gpus, len(sides)
    )
    places, cold_seconds = itertools.count(), sum(side.busy_seconds for side in sides)
    turns: dict[_Group, int] = {}
    for is_reference in (False, True):
        if members := [side for side in sides if (side.side is Side.REFERENCE) == is_reference]:
            group = _Group(members, places, case.step_multiple)
            group.warm_up()
            turns[group] = pacing.REFERENCE_TURNS
            if not is_reference:
                turns[group] = choose_turns(group.round_seconds, group.steps)
    _play(turns, watch)
    for group in turns:
        group.drop_late_warmup()
    _play(turns, watch)
    conditions = watch.finish()
    samples = {t.process.side: _finish(t, group.steps) for group in turns for t in group.tracks}
    timed = sum(each.total_seconds for each in samples.values())
    stopwatch.add("timed steps", timed)
    stopwatch.add("warm-up", sum(side.busy_seconds for side in sides) - cold_seconds - timed)
    return samples, conditions


def warm_up(sides: Sequence[RunningSide], case: CasePlan, bench: Bench) -> int:
    """Bring the sides to where timed turns would begin. Returns the steps in a turn."""
    _prepare(sides, case)
    _take_cold_steps(sides, bench)
    _pin(sides, case, bench)
    group = _Group(sides, itertools.count(), case.step_multiple)
    group.warm_up()
    return group.steps


def _prepare(sides: Sequence[RunningSide], case: CasePlan) -> None:
    """Nothing is timed here, so the sides work at once, on every core."""
    for side in sides:
        side.pin(sorted(os.sched_getaffinity(0)), split_by_rank=False)
        side.send_prepare(case)
    replies = {side.side: side.receive() for side in sides}
    for name, ranks in replies.items():
        for reply in ranks:
            if "skipped" in reply:
                raise CaseSkipped(name, str(reply["skipped"])[:300])


def _take_cold_steps(sides: Sequence[RunningSide], bench: Bench) -> None:
    # cuDNN picks its algorithms by timing them in the first step, so it needs the GPU to itself.
    for group in [[side] for side in sides] if bench.gpus else [sides]:
        for side in group:
            side.send_turn(_COLD_STEPS)
        for side in group:
            side.receive()


def _pin(sides: Sequence[RunningSide], case: CasePlan, bench: Bench) -> list[int]:
    """Cores differ in speed from moment to moment, so all sides get the very same ones."""
    processes = max(1, case.params["num_workers"]) if case.kind == "loading" else case.world_size
    cores = idlest_cores(bench.threads * processes)
    for side in sides:
        side.pin(cores, split_by_rank=True)
    return cores


def _play(turns: Mapping[_Group, int], watch: ConditionWatch) -> None:
    """The group that is furthest behind goes next, so that all span the same time."""
    while behind := [group for group, wanted in turns.items() if group.rounds < wanted]:
        min(behind, key=lambda group: group.rounds / turns[group]).play_round()
        watch.sample()


def _finish(track: _Track, steps: int) -> Samples:
    pairs = list(zip(track.seconds, track.wall_seconds, strict=True))
    if all(2 * seconds * steps + _CLOCK_SLACK_SECONDS < wall for seconds, wall in pairs):
        reported, seen = sum(track.seconds) * steps, sum(track.wall_seconds)
        raise track.process.failed("clock", f"reported {reported:.3f} s for {seen:.3f} s of turns")
    try:
        peak_bytes, losses = track.process.finish()
        return Samples(
            seconds=track.seconds,
            order=track.order,
            steps_per_turn=steps,
            warmup_steps=track.process.steps_done - steps * len(track.seconds),
            peak_bytes=peak_bytes,
            losses=losses,
        )
    except (ValidationError, TypeError):
        raise track.process.failed("crash", "sent an unreadable reply") from None
