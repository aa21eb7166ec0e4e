"""Checks that head does the same work as base: with one seed, their results must agree."""

import math
import statistics
from collections.abc import Sequence

from benchmarks.records.evidence import Samples
from benchmarks.words import listed

# Summing in another order is no change of result, though base's launches may agree to the bit.
_ROUNDING = 1e-3
_SPREADS = 3
# The least difference that counts in a group of tensors: in its log size, and in its direction.
_SIZE_ROUNDING, _DIRECTION_ROUNDING = 0.03, 0.25
LARGE_SPEEDUP = -0.15
_FEWER_CALLS = 0.5
_WORSE_LEAK = 2  # times base's growth
_LAUNCHES_FOR_A_LEAK = 5


def departure(base: Sequence[Samples], head: Sequence[Samples]) -> str:
    """A description of how head's results depart from base's, or empty if they do not."""
    losses = loss_departure([each.losses for each in base], [each.losses for each in head])
    expected, found = ([s.checks for s in side if s.checks is not None] for side in (base, head))
    if len(expected) < 2 or not found:
        return losses
    other = [
        name
        for name in expected[0]
        if _differs([each.get(name, []) for each in expected], [e.get(name, []) for e in found])
    ]
    if not other:
        return losses
    names = listed(other)
    return "; ".join(
        filter(None, [losses, f"with the same seed, head's {names} differ from base's"])
    )


def has_nothing_to_check(base: Sequence[Samples]) -> bool:
    return not any(each.losses or each.checks for each in base)


def dropped_operators(base: Sequence[Samples], head: Sequence[Samples]) -> list[str]:
    """The operators that head calls far less often than base, or not at all; most calls first."""
    for before, after in zip(base, head, strict=True):
        if before.operators is not None and after.operators is not None:
            most_first = sorted(before.operators.items(), key=lambda item: -item[1])
            left = after.operators
            return [key for key, n in most_first if n and left.get(key, 0) <= _FEWER_CALLS * n]
    return []


def steady_leak(side: Sequence[Samples]) -> float:
    """The bytes that a side keeps with each step, if it did so in two launches and in most."""
    leaks = [each.growth_bytes * each.leaks for each in side]
    return statistics.median_low(leaks) if len(leaks) >= 2 else 0.0


def is_new_leak(base: Sequence[Samples], head: Sequence[Samples]) -> bool:
    usual = statistics.median_high([each.growth_bytes for each in base] or [0])
    return steady_leak(head) > _WORSE_LEAK * usual


def may_be_new_leak(base: Sequence[Samples], head: Sequence[Samples]) -> bool:
    """Whether only head has leaked so far, in too few launches to tell."""
    only_head = any(each.leaks for each in head) and not any(each.leaks for each in base)
    return only_head and len(head) < _LAUNCHES_FOR_A_LEAK


def _differs(expected: Sequence[Sequence[float]], found: Sequence[Sequence[float]]) -> bool:
    if len({len(each) for each in expected}) > 1:
        return False
    if any(len(each) != len(expected[0]) for each in found):
        return all(len(each) != len(expected[0]) for each in found)
    for kind, rounding in enumerate((_SIZE_ROUNDING, _DIRECTION_ROUNDING)):
        places = range(kind, len(expected[0]), 2)
        ranges = {at: _range([each[at] for each in expected]) for at in places}
        # The groups are noisy alike, so the widest range stands for all.
        widest = max((high - low for low, high in ranges.values()), default=0)
        allowed = max(_spreads(len(expected)) / math.sqrt(len(places) or 1), _SPREADS) * widest
        allowed = max(allowed, rounding)
        for at, (low, high) in ranges.items():
            if all(not low - allowed <= each[at] <= high + allowed for each in found):
                return True
    return False


def _range(values: Sequence[float]) -> tuple[float, float]:
    return min(values), max(values)


def _spreads(launches: int) -> float:
    """How many of base's ranges head may be off. That of two or three is often tiny by luck."""
    return _SPREADS * max(1, 20 / (launches - 1) ** 2)


def loss_departure(base: Sequence[Sequence[float]], head: Sequence[Sequence[float]]) -> str:
    """A description of how head's first losses depart from base's, or empty if they do not.

    Every launch of head must lie beyond base's own range, by a multiple of that range.
    """
    if len(base) < 2 or not head:
        return ""
    if all(base) and not any(head):
        return "head's step returns no loss, and base's does"
    for step in range(min(map(len, [*base, *head]))):
        expected, found = [losses[step] for losses in base], [losses[step] for losses in head]
        low, high = min(expected), max(expected)
        allowed = max(
            _spreads(len(base)) * (high - low), _ROUNDING * max(abs(low), abs(high)), 1e-9
        )
        if all(not low - allowed <= loss <= high + allowed for loss in found):
            return (
                f"with the same seed, head's loss at step {step + 1} is {found[0]:.6g} "
                f"and base's is {expected[0]:.6g}"
            )
        # Training is chaotic: one step can turn another rounding into a difference of percents.
        if all(not low <= loss <= high for loss in found):
            break
    return ""
