"""Formats times, sizes, changes and verdicts, the same way everywhere."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from benchmarks.judging.outcome import Outcome
from benchmarks.metrics.registry import METRICS
from benchmarks.records.evidence import PHASES, Side
from benchmarks.records.verdict import Judgement, Verdict, relative_change

NOTHING = "–"
_OTHER_WORDS = {Verdict.SLOWER: "worse", Verdict.FASTER: "better"}
_AMOUNT_WORDS = {Verdict.SLOWER: "more", Verdict.FASTER: "less"}


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.{2 if seconds < 10 * scale else 1}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def size(count: float) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return NOTHING
    if unit == "pass":
        return "pass" if value == 1 else "flaky" if value else "fail"
    if unit == "s" and 1e-9 <= value < 1e6:
        return duration(value)
    if unit == "B" and 10 * 2**20 <= value < 2**50:
        return size(value)
    return f"{value:,.0f} {unit}".strip() if 1000 <= value < 1e15 else f"{value:.4g} {unit}".strip()


def metric_verdict(verdict: Verdict, unit: str) -> str:
    """The verdict's word for a unit: `worse` or `better`, unless it is a time or a rate."""
    return verdict if unit == "s" or unit.endswith("/s") else _OTHER_WORDS.get(verdict, verdict)


def count_verdicts(verdicts: Iterable[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).items())


def percent(fraction: float) -> str:
    return f"{fraction:+z.1%}".replace("-", "−")


def percent_between(before: float, after: float) -> str:
    return percent(relative_change(before, after)) if before else "from zero"


def side_time(outcome: Outcome, side: Side) -> str:
    if side in outcome.broken_sides:
        return Verdict.BROKEN
    return duration(outcome.totals[side].step_seconds) if side in outcome.totals else NOTHING


def change(judgement: Judgement | None) -> str:
    if judgement is None or judgement.change is None:
        return NOTHING
    if judgement.low is None or judgement.high is None:
        return percent(judgement.change)
    return f"{percent(judgement.change)} ({percent(judgement.low)} to {percent(judgement.high)})"


def relative_speed(outcome: Outcome) -> str:
    if (speed := outcome.relative_speed) is None:
        return NOTHING
    return f"{speed:.2f}" if speed >= 0.1 else f"{speed:.2g}"


def memory(outcome: Outcome) -> str:
    head = outcome.totals.get(Side.HEAD)
    return (
        _with_change(size(head.peak_bytes), outcome.memory) if head and head.peak_bytes else NOTHING
    )


def _other_metrics(outcome: Outcome) -> list[str]:
    """A line for each metric that has no column of its own."""
    head, rate = outcome.totals.get(Side.HEAD), outcome.tokens_a_second(Side.HEAD)
    lines = [
        f"{metric.label}: {_with_change(quantity(value, metric.unit), outcome.metrics.get(name))}"
        for name, value in (head.metrics.items() if head else ())
        if (metric := METRICS.get(name))
    ]
    for name, own in outcome.recorded.items():
        amount, judgement = quantity(own.value, own.unit), outcome.metrics.get(name)
        if own.exact and judgement and judgement.change:
            was = quantity(outcome.totals[Side.BASE].recorded[name].value, own.unit)
            word = _OTHER_WORDS.get(judgement.verdict, judgement.verdict)
            lines.append(f"{name}: {amount} (base has {was}, {word})")
        else:
            lines.append(f"{name}: {_with_change(amount, judgement, _OTHER_WORDS)}")
    return lines + ([quantity(rate, "tokens/s")] if rate else [])


def _with_change(
    amount: str, judgement: Judgement | None, words: Mapping[Verdict, str] = _AMOUNT_WORDS
) -> str:
    if judgement is None or judgement.change is None:
        return amount
    return (
        f"{amount} ({percent(judgement.change)}, {words.get(judgement.verdict, judgement.verdict)})"
    )


def leak(bytes_a_step: float) -> str:
    amount = size(bytes_a_step) if bytes_a_step >= 10 * 2**20 else f"{bytes_a_step / 1024:,.0f} KiB"
    return f"leaks about {amount} a step"


def _doubts(outcome: Outcome) -> list[str]:
    doubts = [f"head {leak(outcome.leak_bytes)}"] if outcome.leak_bytes else []
    if dropped := outcome.dropped_operators:
        more = f" and {len(dropped) - 5} more" if len(dropped) > 5 else ""
        names = ", ".join(dropped[:5]) + more
        doubts.append(f"head runs these operators far less, or not at all: {names}")
    if outcome.unchecked:
        doubts.append(
            "nothing shows that head still does the same work, as the suite gives no result to "
            "check; return one from its step"
        )
    return doubts


def verdict(outcome: Outcome) -> str:
    remarks = [
        *([outcome.at_fault] if outcome.at_fault else []),
        *(
            [outcome.slower_by]
            if outcome.verdict is Verdict.SLOWER and not outcome.takes_longer
            else []
        ),
        *(["same code"] if outcome.same_code else []),
        *(["other result"] if outcome.different_work else []),
        *(["fewer operators"] if outcome.dropped_operators else []),
        *(["unchecked"] if outcome.unchecked else []),
        *(["muted"] if outcome.case.muted else []),
    ]
    word = "changed benchmark" if outcome.verdict is Verdict.CHANGED else outcome.verdict
    return f"{word} ({', '.join(remarks)})" if remarks else word


def gist(outcome: Outcome) -> str:
    """The one figure or phrase behind the verdict."""
    is_told_by_time = outcome.time and outcome.verdict == outcome.time.verdict
    if not (outcome.time and is_told_by_time) or outcome.different_work or outcome.unattributed:
        return outcome.reason or outcome.different_work
    return outcome.reason if outcome.time.change is None else change(outcome.time)


def rough_duration(seconds: float) -> str:
    """A duration rounded up, for a forecast."""
    if seconds <= 50:
        return f"{10 * math.ceil(seconds / 10)} s"
    return f"{math.ceil(seconds / 60)} min" if seconds < 7200 else f"{math.ceil(seconds / 3600)} h"


def _reason(outcome: Outcome) -> str:
    if outcome.seconds_to_settle is None:
        return outcome.reason
    more = rough_duration(outcome.seconds_to_settle)
    return f"{outcome.reason}; about {more} more should settle it"


def remarks(outcome: Outcome) -> list[str]:
    """The remarks on a case that the table's cells do not show."""
    sentences = [_reason(outcome), outcome.different_work, *_doubts(outcome), *outcome.notes]
    sentences += _other_metrics(outcome)
    causes = " and ".join(outcome.spoiled_by)
    if outcome.verdict is Verdict.INCONCLUSIVE and (count := outcome.disturbed_turns):
        turns = "1 turn was" if count == 1 else f"{count} turns were"
        sentences.append(f"{turns} disturbed by {causes}, and left out")
    if count := outcome.spoiled_launches:
        launches = "1 launch was" if count == 1 else f"{count} launches were"
        fate = "set aside" if outcome.spoiled_left_out else "kept, since too few were undisturbed"
        sentences.append(f"{launches} disturbed by {causes}, and {fate}")
    return [remark for remark in sentences if remark]


def describe_phases(phases: Mapping[str, float]) -> str:
    total = sum(phases.values()) or 1
    shares = ", ".join(f"{name} {phases.get(name, 0) / total:.0%}" for name in PHASES)
    return f"{total:.0f} s: {shares}"
