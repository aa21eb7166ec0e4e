"""Steps that head and base take at once, so that whatever slows their cores slows them alike."""

import random
import time
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.measuring.side import RunningSide
from benchmarks.records.evidence import ConcurrentTurn, Side

_PARTS = 4
_GROWTH_BYTES = 2**20
_IDLE_SECONDS, _IDLE_SHARE = 0.015, 0.05
_LONGEST_FILL_SECONDS = 10


class _Part(NamedTuple):
    seconds: float
    cpu_seconds: float
    wait_seconds: float | None
    grew: bool


def step_concurrently(sides: Sequence[RunningSide], steps: int) -> dict[Side, ConcurrentTurn]:
    """Run `steps` steps on all sides at once, and return each side's times a step.

    A heap can grow long after warm-up, and the first touch of its pages is slow. So the steps come
    in parts, and the CPU time of parts in which a side's memory grew is left out, unless that is
    most of them: then it is a leak, and its cost is real.
    """
    sizes = [size for part in range(_PARTS) if (size := (steps + part) // _PARTS)]
    parts = _take_parts(sides, sizes)
    every = range(len(sizes))
    settled = [place for place in every if not any(own[place].grew for own in parts.values())]
    kept = settled if 2 * len(settled) >= len(sizes) else every
    return {
        side.side: ConcurrentTurn(
            steps=steps,
            seconds=sum(part.seconds for part in own) / steps,
            cpu_seconds=sum(own[i].cpu_seconds for i in kept) / sum(sizes[i] for i in kept),
            wait_seconds=_mean([part.wait_seconds for part in own], [1] * len(own), steps),
        )
        for side, own in parts.items()
    }


def load_concurrently(
    sides: Sequence[RunningSide], steps: int, burst: int
) -> dict[Side, ConcurrentTurn]:
    """Time data loaders at once, from full queues to full queues, so only these batches count."""
    _let_queues_fill(sides)
    parts = _take_parts(sides, [steps])
    _let_queues_fill(sides)
    turns = {
        side.side: ConcurrentTurn(
            steps=steps, seconds=part.seconds / steps, cpu_seconds=side.cpu_seconds() / steps
        )
        for side, (part,) in parts.items()
    }
    for side in sides:
        side.turn(2 * burst)  # untimed: the first burst costs nothing, and the next too much
    return turns


def joined(earlier: ConcurrentTurn | None, later: ConcurrentTurn) -> ConcurrentTurn:
    turns = [earlier, later] if earlier else [later]
    steps = sum(turn.steps for turn in turns)
    return ConcurrentTurn(
        steps=steps,
        seconds=sum(turn.seconds * turn.steps for turn in turns) / steps,
        cpu_seconds=sum(turn.cpu_seconds * turn.steps for turn in turns) / steps,
        wait_seconds=_mean([t.wait_seconds for t in turns], [t.steps for t in turns], steps),
    )


def _mean(waits: Sequence[float | None], weights: Sequence[int], steps: int) -> float | None:
    """The weighted sum of the waits divided by `steps`, or None if any wait is unknown."""
    if None in waits:
        return None
    return sum((wait or 0) * weight for wait, weight in zip(waits, weights, strict=True)) / steps


def _take_parts(sides: Sequence[RunningSide], sizes: list[int]) -> dict[RunningSide, list[_Part]]:
    """Run each side's parts back to back, with no barrier, or the end of a step would run alone."""
    parts: dict[RunningSide, list[_Part]] = {side: [] for side in sides}
    resident = {side: side.resident_bytes() for side in sides}
    for side in random.SystemRandom().sample(sides, len(sides)):
        side.send_turn(sizes[0], concurrent=True)
    while busy := [side for side in sides if len(parts[side]) < len(sizes)]:
        side = RunningSide.first_to_answer(busy)
        turn, now = side.receive_turn(), side.resident_bytes()
        parts[side].append(
            _Part(turn.seconds, turn.cpu, turn.wait, now > resident[side] + _GROWTH_BYTES)
        )
        resident[side] = max(resident[side], now)
        if len(parts[side]) < len(sizes):
            side.send_turn(sizes[len(parts[side])], concurrent=True)
    return parts


def _let_queues_fill(sides: Sequence[RunningSide]) -> None:
    deadline = time.monotonic() + _LONGEST_FILL_SECONDS
    for side in sides:
        side.resume()
    used, busy = 0.0, True
    while busy and time.monotonic() < deadline:
        time.sleep(_IDLE_SECONDS)
        before, used = used, sum(side.cpu_seconds() for side in sides)
        busy = used - before > _IDLE_SECONDS * _IDLE_SHARE
    for side in sides:
        side.pause()
