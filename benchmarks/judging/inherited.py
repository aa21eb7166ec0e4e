"""Takes other people's commits out of a change, when an older commit had to stand in for base."""

import math
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.judging.bounds import Bounds
from benchmarks.records.verdict import Judgement, Limits, Verdict

UNATTRIBUTED = "the commits in between may be the cause"


def own_share(whole: Judgement, others: Sequence[Judgement] | None, limits: Limits) -> Judgement:
    """Head's part of a change. `others` are the other parts, or None if they were not measured."""
    parts = [_logs(each) for each in [whole, *(others or [])]]
    known = [each for each in parts if each]
    if others is None or len(known) < len(parts):
        if whole.verdict not in (Verdict.SLOWER, Verdict.FASTER):
            return whole
        reason = UNATTRIBUTED if whole.verdict is Verdict.SLOWER else "it may not be head's gain"
        return replace(whole, verdict=Verdict.INCONCLUSIVE, reason=reason)
    (centre, below, above), *rest = known
    centre -= sum(each[0] for each in rest)
    low = centre - math.hypot(below, *(each[2] for each in rest))
    high = centre + math.hypot(above, *(each[1] for each in rest))
    bounds = Bounds(centre, low, high, high, standard_error=0)
    return bounds.judgement(bounds.verdict(limits), whole.launches, limits)


def _logs(judgement: Judgement) -> tuple[float, float, float] | None:
    """The logarithm of a ratio, and how far its interval reaches below and above it."""
    change, low, high = judgement.change, judgement.low, judgement.high
    if change is None or low is None or high is None or min(low, change) <= -1:
        return None
    centre = math.log1p(change)
    return centre, centre - math.log1p(low), math.log1p(high) - centre
