"""The one rule for "did it change". Paired and unpaired samples differ only in their bounds."""

import math
from typing import NamedTuple

from benchmarks.judging.error_rates import POWER, normal_critical
from benchmarks.records.verdict import Judgement, Limits, Verdict

# Keeps every figure finite, whatever the samples.
_LARGEST_LOG_RATIO = 30.0
_POWER_CRITICAL = normal_critical(1 - POWER)


class Bounds(NamedTuple):
    """Bounds are an estimate of log(head ÷ base), and the confidence bound for each verdict."""

    centre: float
    low: float
    high_for_faster: float
    high_for_unchanged: float
    standard_error: float
    early: bool = False  # it may decide before the usual fewest launches
    provisional: bool = False  # an alarm here rests on an assumption, so it is not held

    def verdict(self, limits: Limits) -> Verdict:
        change = as_change(self.centre)
        if self.low > 0 and change > limits.threshold:
            return Verdict.SLOWER
        if self.high_for_faster < 0 and change < -limits.threshold:
            return Verdict.FASTER
        if as_change(self.high_for_unchanged) <= limits.margin:
            return Verdict.UNCHANGED
        return Verdict.INCONCLUSIVE

    def judgement(
        self, verdict: Verdict, launches: int, limits: Limits, reason: str = ""
    ) -> Judgement:
        high = self.high_for_faster if verdict is Verdict.FASTER else self.high_for_unchanged
        needed = max(self.centre - self.low, math.log1p(limits.threshold))
        detectable = as_change(needed + _POWER_CRITICAL * self.standard_error)
        if verdict is Verdict.INCONCLUSIVE:
            known = [
                reason,
                f"a slowdown above {max(as_change(high), 0):.1%} is ruled out",
                f"to be proven now, one would have to reach about {detectable:.1%}",
            ]
            reason = "; ".join(filter(None, known))
        change, low = as_change(self.centre), as_change(self.low)
        return Judgement(verdict, launches, change, low, as_change(high), detectable, reason)


def as_change(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, _LARGEST_LOG_RATIO))
