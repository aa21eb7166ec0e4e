"""Judges uploaded counts, which may be zero, and whose values alone say if they have noise."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.judging.recorded import judge_exact
from benchmarks.judging.samples import Launches
from benchmarks.judging.unpaired import judge_unpaired
from benchmarks.records.verdict import Judgement, Limits, relative_change

_FEWEST_TIES = 3
_MOST_CHANGES = 0.2  # as a share of the steps from one value to the next


def is_steady(values: ArrayLike) -> bool:
    """Whether these are whole numbers that seldom change, so that each change is real."""
    numbers = np.asarray(values, float)
    changes = int(np.count_nonzero(np.diff(numbers)))
    ties = len(numbers) - 1 - changes
    if np.any(numbers % 1) or changes > max(2, _MOST_CHANGES * (len(numbers) - 1)):
        return False
    return ties >= _FEWEST_TIES or (not numbers.all() and changes <= ties + 1)


def leading_zeros(values: Iterable[float]) -> int:
    """How long a count had always been zero. Leaving that is real, however noisy it then is."""
    return sum(1 for _ in itertools.takewhile(lambda each: each == 0, values))


def lift_for(values: ArrayLike) -> float:
    """What to add to all values so that they have ratios: nothing, unless one is zero."""
    numbers = np.asarray(values, float)
    if numbers.all():
        return 0.0
    return float(numbers[numbers > 0].min()) if np.any(numbers % 1) else 1.0


def judge_levels(
    base: Launches,
    head: Launches,
    limits: Limits,
    case_count: int,
    history: Sequence[float],
    *,
    higher_is_better: bool,
    is_exact: bool,
    may_be_a_count: bool,
) -> Judgement:
    """Judge sides that were not interleaved, by the rule that their kind of value needs."""
    old, new = ([float(each) for process in side for each in process] for side in (base, head))
    before, after = median(old), median(new)
    has_left_zero = not any(old) and all(new) and leading_zeros(history) == history.count(0) > 1
    if is_exact or (may_be_a_count and (has_left_zero or is_steady([*(history or old), *new]))):
        limits = limits if before else replace(limits, threshold=0)
        judgement = judge_exact(before, after, limits, higher_is_better=higher_is_better)
    else:
        lift = lift_for([*history, *old, *new])
        base, head = ([[each + lift for each in own] for own in side] for side in (base, head))
        lifted = [each + lift for each in history]
        judgement = judge_unpaired(
            base, head, limits, case_count, lifted, higher_is_better=higher_is_better
        )
        if lift:  # the interval is that of the lifted values
            judgement = replace(
                judgement, change=relative_change(before, after), low=None, high=None
            )
    if after and not before:
        return replace(judgement, change=None, low=None, high=None, reason="it was zero")
    return judgement
