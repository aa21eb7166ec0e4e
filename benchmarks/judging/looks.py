"""Sequential testing. A look is the test after one more launch; replaying them needs no state."""

from collections.abc import Sequence
from dataclasses import replace

from benchmarks.judging.bounds import Bounds, as_change
from benchmarks.records.verdict import Judgement, Limits, Verdict

MIN_LAUNCHES = 3
EARLIEST_LOOK = 2  # for a gross change, or with prior knowledge of the noise
# Where each process is fast or slow by luck, head draws the slow lot and base the fast one up to
# one time in four. Until that is unlikely to have happened every time, only gross changes count.
LAUNCHES_TO_EXCLUDE_LUCK = 6
# A case that stays within reach of an answer about a metric or a floor gets this many launches.
MOST_LAUNCHES_FOR_METRICS = 10
# `unchanged` takes less evidence than `faster`, and would otherwise end most speed-ups unnamed.
_LAUNCHES_TO_CONFIRM_SPEEDUP = 8


def first_decision(looks: Sequence[Bounds], limits: Limits) -> Judgement:
    """The judgement at the first look that decides, where a worker would have stopped."""
    for launches, look in enumerate(looks, start=1):
        verdict = _verdict(look, launches, limits)[0]
        if verdict is Verdict.UNCHANGED or not (
            verdict is Verdict.INCONCLUSIVE or look.provisional
        ):
            return _judgement(look, launches, limits)
    return latest_decision(looks, limits)


def latest_decision(looks: Sequence[Bounds], limits: Limits) -> Judgement:
    """The last look's verdict, unless an earlier one confirmed `slower`: that is final."""
    if not looks:
        return Judgement(Verdict.INCONCLUSIVE, 0, reason="no launch has finished")
    slower_at = None
    for launches, look in enumerate(looks, start=1):
        if _verdict(look, launches, limits)[0] is Verdict.SLOWER and not look.provisional:
            slower_at = launches
    if slower_at is None or _verdict(looks[-1], len(looks), limits)[0] is Verdict.SLOWER:
        return _judgement(looks[-1], len(looks), limits)
    reason = (
        f"still slower: the change shown is that of the first {slower_at} launches. The times "
        f"are of all {len(looks)}, which give {as_change(looks[-1].centre):+.1%}"
    )
    held = _judgement(looks[slower_at - 1], slower_at, limits)
    return replace(held, launches=len(looks), reason=reason)


def _judgement(look: Bounds, launches: int, limits: Limits) -> Judgement:
    verdict, reason = _verdict(look, launches, limits)
    return look.judgement(verdict, launches, limits, reason)


def _verdict(look: Bounds, launches: int, limits: Limits) -> tuple[Verdict, str]:
    if launches < MIN_LAUNCHES and not look.early:
        return Verdict.INCONCLUSIVE, "too few launches for a verdict"
    verdict = look.verdict(limits)
    looks_faster = as_change(look.centre) < -max(limits.margin, limits.threshold)
    if verdict is Verdict.UNCHANGED and looks_faster and launches < _LAUNCHES_TO_CONFIRM_SPEEDUP:
        return Verdict.INCONCLUSIVE, "not slower, and more launches may confirm a speed-up"
    looks_slower = as_change(look.centre) > limits.threshold
    if verdict is Verdict.UNCHANGED and looks_slower and launches < LAUNCHES_TO_EXCLUDE_LUCK:
        return Verdict.INCONCLUSIVE, "within the margin, but more launches may confirm a slowdown"
    return verdict, ""
