"""The sequential rule for sides that were measured in turns."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from benchmarks.judging.verdict import Judgement, Limits, Verdict

MIN_LAUNCHES = 3


def judge_times(
    base: Sequence[Sequence[float]], head: Sequence[Sequence[float]], limits: Limits, family: int
) -> Judgement:
    means = [[float(np.mean(launch)) for launch in side] for side in (base, head)]
    return judge_memory(means[0], means[1], limits, family)


def judge_memory(
    base: Sequence[float], head: Sequence[float], limits: Limits, family: int
) -> Judgement:
    count = len(base)
    if count == 0:
        return Judgement(Verdict.INCONCLUSIVE, 0, reason="no launches")
    ratios = np.log(np.divide(head, base))
    change = float(np.expm1(ratios.mean()))
    if count < MIN_LAUNCHES:
        return Judgement(Verdict.INCONCLUSIVE, count, change, reason="too few launches")
    alpha = 0.01 / family / ((count - 1) * (count - 2))
    reach = min(-special.stdtrit(count - 1, alpha) * ratios.std(ddof=1) / np.sqrt(count), 5)
    low, high = float(np.expm1(ratios.mean() - reach)), float(np.expm1(ratios.mean() + reach))
    verdict = Verdict.INCONCLUSIVE
    if low > 0 and change > limits.threshold:
        verdict = Verdict.SLOWER
    elif high < 0 and change < -limits.threshold:
        verdict = Verdict.FASTER
    elif high <= limits.margin:
        verdict = Verdict.UNCHANGED
    return Judgement(verdict, count, change, low, high, max(float(reach), limits.threshold))
