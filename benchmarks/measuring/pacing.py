"""How long to warm up, how many steps make a turn, and how many turns make a launch."""

import math
from collections.abc import Sequence

import numpy as np

from benchmarks.evidence import Launch, Side
from benchmarks.judging.paired import MIN_LAUNCHES

# Short turns cancel drift best; but each starts with cold caches and a resumed process.
_SHORTEST_TURN_SECONDS, _LONGEST_TURN_SECONDS = 0.1, 1.0
_HANDOVER_SHARE = 0.01
_STILL_WARMING = 0.9  # a turn this much faster than every earlier one
_SHORTEST_WARMUP_SECONDS = 0.2
MOST_WARMUP = 16  # turns

_FEWEST_TURNS, _USUAL_FEWEST_TURNS, _FIRST_TURNS, _MOST_TURNS = 4, 8, 12, 64
_USUAL_FEWEST_STEPS = 16  # a launch cannot see a stall that is rarer than its length
_PLANNED_LAUNCHES = 8
REFERENCE_TURNS = 4
# A launch this precise, as a share of the margin, lets the rule decide at its first look.
_ENOUGH_PRECISION = 1 / 8
_MOST_TIMED_PER_OVERHEAD = 3


def steps_per_turn(step_seconds: float, handover_seconds: Sequence[float], multiple: int) -> int:
    """Enough that the measured cost of handing the turn over is lost in it."""
    handover = float(np.median(handover_seconds)) if handover_seconds else 0.0
    wanted = min(max(_SHORTEST_TURN_SECONDS, handover / _HANDOVER_SHARE), _LONGEST_TURN_SECONDS)
    return multiple * max(1, math.ceil(wanted / (step_seconds * multiple)))


def is_warm(turns_by_side: Sequence[Sequence[float]], elapsed: float) -> bool:
    """Takes the step times of the turns after the cold steps. Warm: no side still gains."""
    count = len(turns_by_side[0])
    if count >= MOST_WARMUP:
        return True
    if count < 2 or elapsed < _SHORTEST_WARMUP_SECONDS:
        return False
    return all(turns[-1] >= _STILL_WARMING * min(turns[:-1]) for turns in turns_by_side)


def late_warmup(turns: Sequence[float]) -> int:
    """How many leading turns were warm-up after all, as when a compiler sets in late.

    Each must be clearly slower than all that follow, so a stall that recurs is never dropped.
    """
    for count in range(len(turns) - _FEWEST_TURNS, 1, -1):
        if min(turns[:count]) * _STILL_WARMING > max(turns[count:]):
            return count
    return 0


def turns_per_launch(
    pair_seconds: float, steps: int, earlier: Sequence[Launch], seconds_left: float, margin: float
) -> int:
    """More turns average out the noise within a launch, but not the noise between launches."""
    paired = [launch for launch in earlier if launch.paired]
    fewest = max(_USUAL_FEWEST_TURNS, math.ceil(_USUAL_FEWEST_STEPS / steps))
    wanted = _turns_for_noise(paired, pair_seconds, margin) if paired else _FIRST_TURNS

    def affordable(launches: int) -> float:
        share = seconds_left / max(1, launches - len(earlier))
        return (share - earlier[-1].overhead_seconds if earlier else share / 2) / pair_seconds

    wanted = min(wanted, _MOST_TURNS, affordable(_PLANNED_LAUNCHES))
    return int(max(wanted, min(fewest, affordable(MIN_LAUNCHES)), _FEWEST_TURNS))


def _turns_for_noise(launches: Sequence[Launch], pair_seconds: float, margin: float) -> float:
    ratios = [
        np.log(launch.sides[Side.HEAD].seconds) - np.log(launch.sides[Side.BASE].seconds)
        for launch in launches
    ]
    within = float(np.median([np.var(launch) for launch in ratios]))
    overhead_in_turns = np.median([launch.overhead_seconds for launch in launches]) / pair_seconds
    wanted = min(
        within / (margin * _ENOUGH_PRECISION) ** 2, _MOST_TIMED_PER_OVERHEAD * overhead_in_turns
    )
    if len(ratios) >= 3:
        explained = within * np.mean([1 / len(launch) for launch in ratios])
        between = np.var([np.median(launch) for launch in ratios], ddof=1) - explained
        if between > 0:  # the cheapest split of a two-stage sample
            wanted = min(wanted, math.sqrt(overhead_in_turns * within / between))
    return float(wanted)
