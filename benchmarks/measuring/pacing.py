"""How long to warm up, how many steps make a turn, and how many turns make a launch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.config.plans import CasePlan
from benchmarks.judging import step_times
from benchmarks.judging.location import Floats
from benchmarks.judging.looks import EARLIEST_LOOK, MIN_LAUNCHES
from benchmarks.records.evidence import Launch, Side

# Short turns cancel drift best; but each starts with cold caches and a resumed process.
_SHORTEST_TURN_SECONDS, _LONGEST_TURN_SECONDS = 0.1, 0.25
_HANDOVER_SHARE = 0.02
_STILL_WARMING = 0.9  # a turn this much faster than every earlier one
_SHORTEST_WARMUP_SECONDS = 0.2
MOST_WARMUP = 16  # turns

# In rounds, of one turn a side. A launch cannot see a stall that is rarer than its length.
_FEWEST_TURNS, _USUAL_FEWEST_TURNS, _MOST_TURNS = 4, 8, 64
_USUAL_FEWEST_STEPS = 12
REFERENCE_TURNS = 3
_CONCURRENT_SHARE = 0.55  # of the timed steps
_MOST_CONCURRENT_SHARE_OF_TIMEOUT = 0.25
# Timed steps get this many times what is spent around them, up to the longer of the next two.
# Past those, another process tells more than more steps do.
_TIMED_PER_OVERHEAD = 3.5
_ENOUGH_STEPS, _ENOUGH_SECONDS = 24, 5.0
# A launch this precise, as a share of the margin, lets the rule decide at its first look.
_ENOUGH_PRECISION = 1 / 8
_PLANNED_LAUNCHES, _PLANNED_LAUNCHES_WITH_PRIOR = 8, 4
_GROSS_CHANGE = math.log(1.5)
# Each launch starts from the first step, so only a long one can meet a rare stall.
_LONG_STEPS, _LONG_SECONDS = 100, 10.0  # of the second launch, whichever is shorter
_STALL, _LONGEST_STEPS, _LONGEST_SECONDS = math.log(1.4), 400, 60.0


@dataclass(frozen=True)
class Pace:
    """The length of a launch, in turns of each side."""

    turns: int  # one side after the other
    concurrent_turns: int = 0
    spare_turns: int = 0  # that the budget allows on top, to make up for lost time
    expects_another_launch: bool = False


@dataclass(frozen=True)
class CaseBudget:
    """A CaseBudget is a case's earlier launches, and the time that it may still spend."""

    case: CasePlan
    compares: bool  # or head is measured only for the charts
    earlier: Sequence[Launch]
    seconds_left: float  # with this launch's turns still to come
    overhead_seconds: float  # of this launch, so far
    next_overhead_seconds: float  # of each later one
    timeout_seconds: float


def steps_per_turn(step_seconds: float, handover_seconds: Sequence[float], multiple: int) -> int:
    """The number of steps that makes the cost of switching sides negligible in a turn."""
    handover = min(handover_seconds, default=0.0)  # longer ones waited for a core
    wanted = min(max(_SHORTEST_TURN_SECONDS, handover / _HANDOVER_SHARE), _LONGEST_TURN_SECONDS)
    return multiple * max(1, math.ceil(wanted / (step_seconds * multiple)))


def is_warm(turns_by_side: Sequence[Sequence[float]], elapsed: float) -> bool:
    """Whether no side is still speeding up, given each turn's step time after the cold steps."""
    count = len(turns_by_side[0])
    if count >= MOST_WARMUP:
        return True
    if count < 2 or elapsed < _SHORTEST_WARMUP_SECONDS:
        return False
    return all(turns[-1] >= _STILL_WARMING * min(turns[:-1]) for turns in turns_by_side)


def warm_rounds(turns_by_side: Sequence[Sequence[float]]) -> int:
    """How many of the warm-up's rounds can count: the last two, and those no slower than they."""
    count = 2
    while count < len(turns_by_side[0]) and all(
        _STILL_WARMING * turns[-count - 1] <= max(turns[-2:]) for turns in turns_by_side
    ):
        count += 1
    return count


def late_warmup(turns: Sequence[float]) -> int:
    """How many leading turns were warm-up after all, as when a compiler sets in late.

    Each must be clearly slower than all that follow, so a stall that recurs is never dropped.
    """
    for count in range(len(turns) - _FEWEST_TURNS, 1, -1):
        if min(turns[:count]) * _STILL_WARMING > max(turns[count:]):
            return count
    return 0


def choose_pace(budget: CaseBudget, round_seconds: float, steps: int, concurrent: bool) -> Pace:
    """Choose the length of a case's next launch. `steps` is the number of steps in a turn."""
    earlier = budget.earlier

    def affordable(launches: int) -> float:
        """The rounds of each launch, if the case is to have so many in all."""
        to_come = max(1, launches - len(earlier))
        return (
            (budget.seconds_left - budget.next_overhead_seconds * (to_come - 1))
            / to_come
            / round_seconds
        )

    has_prior = concurrent or budget.case.noise is not None
    planned = _PLANNED_LAUNCHES_WITH_PRIOR if has_prior else _PLANNED_LAUNCHES
    usual = max(_USUAL_FEWEST_TURNS, math.ceil(_USUAL_FEWEST_STEPS / steps))
    useful = _useful_rounds(budget, round_seconds, steps, concurrent)
    wanted = min(max(useful, _rounds_for_stalls(budget, round_seconds, steps)), affordable(planned))
    rounds = int(max(wanted, min(usual, affordable(MIN_LAUNCHES)), _FEWEST_TURNS))
    if shows_gross_change(earlier):
        rounds = _FEWEST_TURNS
    calm = has_prior and all(abs(_change(each)) < budget.case.threshold / 2 for each in earlier)
    expected = 0 if not budget.compares else EARLIEST_LOOK if calm else planned
    in_time = _MOST_CONCURRENT_SHARE_OF_TIMEOUT * budget.timeout_seconds / round_seconds
    together = max(1, int(min(rounds * _CONCURRENT_SHARE + 0.5, in_time))) if concurrent else 0
    return Pace(
        turns=rounds - together,
        concurrent_turns=together,
        spare_turns=int(min(affordable(MIN_LAUNCHES), 4 * rounds)) - rounds,
        expects_another_launch=len(earlier) + 1 < expected,
    )


def shortest_launch_seconds(launch: Launch) -> float:
    """What another launch like it would cost, with the fewest turns."""
    sides = [launch.sides[side] for side in launch.sides.keys() - {Side.REFERENCE}]
    round_seconds = sum(side.total_seconds / len(side.seconds) for side in sides)
    return min(launch.wall_seconds, launch.overhead_seconds + _FEWEST_TURNS * round_seconds)


def _useful_rounds(budget: CaseBudget, round_seconds: float, steps: int, concurrent: bool) -> float:
    """The rounds worth taking: more reduce the noise within a launch, not that between launches."""
    if not budget.compares:
        return 0
    if not concurrent and (paired := [launch for launch in budget.earlier if launch.paired]):
        return min(_rounds_for_noise(paired, round_seconds, budget.case.margin), _MOST_TURNS)
    enough = max(_ENOUGH_STEPS / steps, _ENOUGH_SECONDS / round_seconds)
    return min(_TIMED_PER_OVERHEAD * budget.overhead_seconds / round_seconds, enough, _MOST_TURNS)


def _rounds_for_stalls(budget: CaseBudget, round_seconds: float, steps: int) -> float:
    """The rounds needed to catch rare stalls: one long launch, and longer ones if head stalls."""
    paired = [launch for launch in budget.earlier if launch.paired]
    if any(map(_head_stalled, paired)):
        last = paired[-1].timed_seconds
        return min(min(2 * last, _LONGEST_SECONDS) / round_seconds, _LONGEST_STEPS / steps)
    if len(paired) == 1 and _change(paired[0]) < budget.case.threshold:
        return min(_LONG_STEPS / steps, _LONG_SECONDS / round_seconds)
    return 0


def _head_stalled(launch: Launch) -> bool:
    in_a_turn = _log_ratios(launch).max() - _change(launch) > _STALL
    return bool(in_a_turn or step_times.unexplained_stall(launch))


def _rounds_for_noise(launches: Sequence[Launch], round_seconds: float, margin: float) -> float:
    ratios = list(map(_log_ratios, launches))
    within = float(np.median([np.var(launch) for launch in ratios]))
    overhead_in_turns = np.median([launch.overhead_seconds for launch in launches]) / round_seconds
    wanted = min(
        within / (margin * _ENOUGH_PRECISION) ** 2, _TIMED_PER_OVERHEAD * overhead_in_turns
    )
    if len(ratios) >= 3:
        explained = within * np.mean([1 / len(launch) for launch in ratios])
        between = np.var([np.median(launch) for launch in ratios], ddof=1) - explained
        if between > 0:  # the cheapest split of a two-stage sample
            wanted = min(wanted, math.sqrt(overhead_in_turns * within / between))
    return float(wanted)


def _change(launch: Launch) -> float:
    return float(np.median(_log_ratios(launch))) if launch.paired else 0.0


def _log_ratios(launch: Launch) -> Floats:
    times = step_times.paired_times(launch)
    return np.log(times.head / times.base)


def shows_gross_change(earlier: Sequence[Launch]) -> bool:
    """Whether the only launch so far shows a gross change in every turn."""
    if len(earlier) != 1 or not earlier[0].paired:
        return False
    return bool(np.abs(_log_ratios(earlier[0])).min() > _GROSS_CHANGE)
