"""Judges the metrics that a suite records. Nothing is known of their noise beforehand."""

from collections.abc import Sequence
from dataclasses import replace

from benchmarks.judging.looks import EARLIEST_LOOK
from benchmarks.judging.paired import judge_per_launch
from benchmarks.judging.unpaired import as_gain
from benchmarks.records.evidence import Recorded
from benchmarks.records.verdict import Judgement, Limits, Verdict, relative_change


def judge_recorded(
    pairs: Sequence[tuple[Recorded, Recorded]], limits: Limits, tests: int
) -> Judgement:
    """Judge base's and head's value in each launch. `slower` means worse, whichever way that is."""
    kind = pairs[0][0]  # base's word counts, or a pull request could turn a metric round
    base, head = ([each.value for each in side] for side in zip(*pairs, strict=True))
    if kind.exact and len(set(base)) == len(set(head)) == 1:
        exact = judge_exact(base[0], head[0], limits, higher_is_better=kind.better == "higher")
        is_repeated = len(pairs) >= EARLIEST_LOOK or exact.verdict is Verdict.UNCHANGED
        verdict = exact.verdict if is_repeated else Verdict.INCONCLUSIVE
        return replace(exact, verdict=verdict, launches=len(pairs))
    # The rule works on ratios, which a zero has none of.
    shift = 0.0 if min(*base, *head) > 0 else max(*base, *head) or 1.0
    power = -1 if kind.better == "higher" else 1
    costs = [[(value + shift) ** power for value in side] for side in (base, head)]
    judgement = judge_per_launch(costs[0], costs[1], limits, tests, is_memory=False)
    if kind.exact:
        judgement = replace(judgement, reason="it is called exact, but differs between launches")
    return as_gain(judgement) if kind.better == "higher" else judgement


def is_worse_every_time(pairs: Sequence[tuple[Recorded, Recorded]], limits: Limits) -> bool:
    sign = -1 if pairs[0][0].better == "higher" else 1
    changes = (sign * relative_change(base.value, head.value) for base, head in pairs)
    return all(change > limits.threshold for change in changes)


def judge_exact(base: float, head: float, limits: Limits, *, higher_is_better: bool) -> Judgement:
    change = relative_change(base, head)
    verdict = Verdict.FASTER if (head > base) == higher_is_better else Verdict.SLOWER
    verdict = verdict if abs(change) > limits.threshold else Verdict.UNCHANGED
    return Judgement(verdict, 1, change, change, change)
