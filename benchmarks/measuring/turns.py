"""Takes one case through set-up, warm-up and timed turns, on sides that are running."""

import os
import random
import time
from collections.abc import Callable, Sequence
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


class CaseSkipped(Exception):
    def __init__(self, side: Side, reason: str) -> None:
        super().__init__(reason)
        self.side = side


@dataclass
class _Track:
    """One side's way through the case."""

    process: RunningSide
    steps: int = 1
    warmup_steps: int = 0
    seconds: list[float] = field(default_factory=list)
    wall_seconds: list[float] = field(default_factory=list)
    order: list[int] = field(default_factory=list)


def take_turns(
    sides: Sequence[RunningSide],
    case: CasePlan,
    bench: Bench,
    stopwatch: Stopwatch,
    choose_turns: Callable[[float, int], int],
) -> tuple[dict[Side, Samples], Conditions]:
    """`choose_turns` is given the seconds that a round takes, and the steps in a turn."""
    with stopwatch.phase("set-up"):
        _prepare(sides, case)
    tracks = [_Track(side) for side in sides]
    compared = [track for track in tracks if track.process.side is not Side.REFERENCE]
    reference = [track for track in tracks if track.process.side is Side.REFERENCE]
    with stopwatch.phase("warm-up"):
        _take_cold_step(sides, bench)
        cores = _pin(sides, case, bench)
        # Head and base keep in step, so that each pair of turns does the very same work.
        round_seconds = [_warm_up(group, case) for group in (compared, reference) if group]
    turns = choose_turns(round_seconds[0], tracks[0].steps) if compared else 0
    watch = ConditionWatch(
        cores, lambda: sum(side.cpu_seconds() for side in sides), bench.gpus, len(sides)
    )
    _time_rounds(compared, turns, reference, pacing.REFERENCE_TURNS, watch)
    for group in (compared, reference):
        if late := max((pacing.late_warmup(track.seconds) for track in group), default=0):
            stopwatch.add("warm-up", sum(_drop_leading(track, late) for track in group))
            _time_rounds(group, late, [], 0, watch)
    conditions = watch.finish()
    stopwatch.add("timed steps", sum(sum(track.seconds) * track.steps for track in tracks))
    return {track.process.side: _finish(track) for track in tracks}, conditions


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


def _take_cold_step(sides: Sequence[RunningSide], bench: Bench) -> None:
    # cuDNN picks its algorithms by timing them in the first step, so it needs the GPU to itself.
    for group in [[side] for side in sides] if bench.gpus else [sides]:
        for side in group:
            side.send_turn(1)
        for side in group:
            side.receive()


def _pin(sides: Sequence[RunningSide], case: CasePlan, bench: Bench) -> list[int]:
    needs_all = case.kind == "loading" or bool(bench.gpus)
    wanted = len(os.sched_getaffinity(0)) if needs_all else bench.threads * case.world_size
    cores = idlest_cores(wanted)
    for side in sides:
        side.pin(cores, split_by_rank=True)
    return cores


def _warm_up(group: Sequence[_Track], case: CasePlan) -> float:
    """Also settles the steps in a turn. Returns the seconds that one round of turns takes."""
    history: list[list[float]] = [[] for _ in group]
    handovers: list[float] = []
    steps, started = case.step_multiple, time.monotonic()
    while True:
        for track, turns in zip(group, history, strict=True):
            seconds, wall = track.process.turn(steps)
            turns.append(seconds / steps)
            handovers.append(wall - seconds)
        slowest = max(turns[-1] for turns in history)
        wanted = pacing.steps_per_turn(slowest, handovers, case.step_multiple)
        if pacing.is_warm(history, time.monotonic() - started):
            break
        steps = min(wanted, steps * 10)
    for track in group:
        track.steps, track.warmup_steps = wanted, track.process.steps_done
    return sum(turns[-1] for turns in history) * wanted


def _time_rounds(
    compared: Sequence[_Track],
    turns: int,
    reference: Sequence[_Track],
    reference_turns: int,
    watch: ConditionWatch,
) -> None:
    rounds = max(turns, reference_turns if reference else 0)
    with_reference = {index * rounds // reference_turns for index in range(reference_turns)}
    place = 1 + max(max(track.order, default=-1) for track in (*compared, *reference))
    # Random, but each side goes first equally often.
    flips = [index % 2 for index in range(rounds + rounds % 2)]
    random.SystemRandom().shuffle(flips)
    for index in range(rounds):
        players = list(compared[::-1] if flips[index] else compared) if index < turns else []
        if index in with_reference:
            players += reference
        for track in players:
            seconds, wall = track.process.turn(track.steps)
            track.seconds.append(seconds / track.steps)
            track.wall_seconds.append(wall)
            track.order.append(place)
            place += 1
        watch.sample()


def _drop_leading(track: _Track, turns: int) -> float:
    dropped = sum(track.seconds[:turns]) * track.steps
    track.warmup_steps += turns * track.steps
    del track.seconds[:turns], track.wall_seconds[:turns], track.order[:turns]
    return dropped


def _finish(track: _Track) -> Samples:
    pairs = list(zip(track.seconds, track.wall_seconds, strict=True))
    if all(2 * seconds * track.steps + _CLOCK_SLACK_SECONDS < wall for seconds, wall in pairs):
        reported, seen = sum(track.seconds) * track.steps, sum(track.wall_seconds)
        raise track.process.failed("clock", f"reported {reported:.3f} s for {seen:.3f} s of turns")
    try:
        peak_bytes, losses = track.process.finish()
        return Samples(
            seconds=track.seconds,
            order=track.order,
            steps_per_turn=track.steps,
            warmup_steps=track.warmup_steps,
            peak_bytes=peak_bytes,
            losses=losses,
        )
    except (ValidationError, TypeError):
        raise track.process.failed("crash", "sent an unreadable reply") from None
