"""The step times of a launch that the rule is given: its turns, less the machine's noise.

A shared CPU changes speed from moment to moment, so two turns in a row differ by percents. Steps
taken at once on the same cores suffer the same changes, and their CPU times compare closely. They
say little of waits, though. So each turn keeps its own waits, and the ratio of the two sides'
computing is taken from the concurrent steps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.judging.location import Floats
from benchmarks.records.evidence import Launch, Samples, Side

FEWEST_UNDISTURBED_TURNS = 2
# Turns overrule the concurrent steps once they disagree by this many standard errors.
_DISAGREEMENT = 3
_FEWEST_TURNS_TO_DISAGREE = 8
_STRETCHED_WAIT, _LEAST_STALLS = 2.5, 0.02
_PLAIN_STALL = 0.08  # as a log ratio of concurrent steps, beyond what the turns explain


class PairedTimes(NamedTuple):
    base: Floats
    head: Floats


def undisturbed_turns(launch: Launch, side: Side) -> list[int]:
    """The indices of a side's undisturbed turns, or of all if too few are left.

    A turn that was disturbed on head or on base is left out of both.
    """
    turns = range(len(launch.sides[side].seconds))
    together = launch.paired and side is not Side.REFERENCE
    marks = [
        launch.sides[each].disturbed for each in ([Side.HEAD, Side.BASE] if together else [side])
    ]
    kept = [turn for turn in turns if not any(mark[turn] for mark in marks if mark)]
    return kept if len(kept) >= FEWEST_UNDISTURBED_TURNS else list(turns)


def own_times(launch: Launch, side: Side) -> Floats:
    """Wall time a step in the undisturbed turns, without the waits for a core."""
    samples = launch.sides[side]
    seconds = np.array(samples.seconds) - np.array(samples.core_wait_seconds or 0.0)
    return np.asarray(seconds[undisturbed_turns(launch, side)])


def is_concurrent(launch: Launch) -> bool:
    sides = [launch.sides.get(side) for side in (Side.BASE, Side.HEAD)]
    return all(side and side.concurrent and side.cpu_seconds for side in sides)


def paired_times(launch: Launch, trust: float = 1.0) -> PairedTimes:
    """Base's and head's step times by turn, corrected by concurrent steps with `trust` (0 to 1)."""
    base, head = own_times(launch, Side.BASE), own_times(launch, Side.HEAD)
    if not is_concurrent(launch):
        return PairedTimes(base, head)
    cpu, factor = _cpu_times(launch), np.exp(trust * _cpu_gaps(launch) / 2)
    waits = PairedTimes(np.maximum(base - cpu.base, 0), np.maximum(head - cpu.head, 0))
    steady = abs(float(np.median(waits.head) - np.median(waits.base)))
    return PairedTimes(
        (base - waits.base) / factor
        + _with_all_stalls(waits.base, launch.sides[Side.BASE], steady),
        (head - waits.head) * factor
        + _with_all_stalls(waits.head, launch.sides[Side.HEAD], steady),
    )


def _with_all_stalls(waits: Floats, samples: Samples, steady_change: float) -> Floats:
    """A side's waits by turn, with stalls as frequent as they were in all of its timed steps."""
    concurrent = samples.concurrent
    if concurrent is None or concurrent.wait_seconds is None:
        return waits
    usual, alone = float(np.median(waits)), len(waits) * samples.steps_per_turn
    share = alone / (alone + concurrent.steps)
    diluted = usual + (waits - usual) * share
    # A wait that is set by the clock grows while the core is shared. That is no stall.
    stalls = concurrent.wait_seconds - usual
    if stalls > _STRETCHED_WAIT * steady_change + _LEAST_STALLS * (concurrent.cpu_seconds + usual):
        diluted[diluted.argmax()] += stalls * (1 - share) * len(waits)
    return diluted


def trust_in_concurrent_steps(launches: Sequence[Launch]) -> float:
    """The weight of the concurrent steps, from 0 to 1, which falls if the turns disagree.

    Sharing a core distorts some work, such as spinning until a deadline.
    """
    gaps = np.concatenate([[], *(_cpu_gaps(each) for each in launches if is_concurrent(each))])
    if len(gaps) < _FEWEST_TURNS_TO_DISAGREE:
        return 1.0
    doubt = _DISAGREEMENT**2 * gaps.var(ddof=1) / len(gaps)
    return min(1.0, float((doubt + 1e-24) / (gaps.mean() ** 2 + 1e-24)))


def unexplained_stall(launch: Launch) -> float:
    """How much longer head's concurrent steps took than its turns explain, if that is plain."""
    base, head = (launch.sides[side].concurrent for side in (Side.BASE, Side.HEAD))
    if not (base and head):
        return 0.0
    times = paired_times(launch)
    typical = max(0.0, float(np.median(np.log(times.head / times.base))))
    excess = float(np.log(head.seconds / base.seconds)) - typical
    return excess if excess > _PLAIN_STALL else 0.0


def wall_ratio(launch: Launch) -> float:
    """The log ratio by the clock alone, over every timed step: a noisy check on the rest."""
    totals = []
    for side in (Side.BASE, Side.HEAD):
        samples = launch.sides[side]
        total = own_times(launch, side).sum() * samples.steps_per_turn
        totals.append(total + _concurrent_share(samples))
    return float(np.log(totals[1] / totals[0]))


def _concurrent_share(samples: Samples) -> float:
    return samples.concurrent.seconds * samples.concurrent.steps / 2 if samples.concurrent else 0.0


def _cpu_times(launch: Launch) -> PairedTimes:
    kept = undisturbed_turns(launch, Side.HEAD)
    return PairedTimes(
        *(np.array(launch.sides[s].cpu_seconds)[kept] for s in (Side.BASE, Side.HEAD))
    )


def _cpu_gaps(launch: Launch) -> Floats:
    """By turn: the concurrent steps' log ratio of CPU times, less that turn's."""
    base, head = launch.sides[Side.BASE].concurrent, launch.sides[Side.HEAD].concurrent
    assert base and head
    cpu = _cpu_times(launch)
    return np.asarray(np.log(head.cpu_seconds / base.cpu_seconds) - np.log(cpu.head / cpu.base))
