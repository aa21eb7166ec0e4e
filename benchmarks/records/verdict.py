"""Verdicts, and the limits and judgements that every rule takes and returns."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    UNCHANGED = "unchanged"
    INCONCLUSIVE = "inconclusive"
    BROKEN = "broken"
    SKIPPED = "skipped"
    NEW = "new"  # only head has the benchmark, or can run it
    CHANGED = "changed"  # head's own version of a benchmark


# A run's verdict, besides those of its cases.
NOT_MEASURED = "not measured"
BASE_BROKEN = "base broken"

# The verdicts, among the states that a run shows while it has none.
WORST_FIRST = [
    "broken", "slower", NOT_MEASURED, "cancelled", BASE_BROKEN, "inconclusive", "running", "queued",
    "faster", "unchanged", "changed", "new", "skipped",
]  # fmt: skip


def rank_of(status: str, *, other_result: bool = False) -> float:
    """A sort key for a verdict or state, worst first. Another result comes after `slower`."""
    if status == Verdict.INCONCLUSIVE and other_result:
        return WORST_FIRST.index(Verdict.SLOWER) + 0.5
    return WORST_FIRST.index(status)


@dataclass(frozen=True)
class Limits:
    """Limits are fractions: a change must exceed `threshold`; `unchanged` rules out `margin`."""

    threshold: float = 0.02
    margin: float = 0.03


@dataclass(frozen=True)
class Judgement:
    """A Judgement is one metric's verdict, with its change (head ÷ base − 1) and interval.

    A figure is None where the samples cannot give it.
    """

    verdict: Verdict
    launches: int
    change: float | None = None
    low: float | None = None
    high: float | None = None
    # The smallest true slowdown that this much evidence would usually have called `slower`.
    detectable: float | None = None
    reason: str = ""

    @property
    def decided(self) -> bool:
        return self.verdict is not Verdict.INCONCLUSIVE


def relative_change(before: float, after: float) -> float:
    """After ÷ before − 1. A count that was zero is taken as one, so that 0 to 7 is +700%."""
    return min((after - before) / (before or 1), 1e9)


def log_ratio(before: float, after: float) -> float:
    """The logarithm of after ÷ before. Where either is a count of zero, one is added to both."""
    shift = 0 if before and after else 1
    return math.log(after + shift) - math.log(before + shift)
