"""The classic "Speed stats" block, in the form that OneFlow's bot made familiar."""

import re
from collections.abc import Sequence

from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Hardware, Side
from benchmarks.records.verdict import Verdict

_MARKS = {Verdict.SLOWER: "❌ ", Verdict.FASTER: "✔️ ", Verdict.UNCHANGED: "✔️ "}


def speed_stats(
    outcomes: Sequence[Outcome], testbed: Hardware, subject: str, reference: str
) -> str:
    gpu = testbed.gpu if testbed.device != "cpu" else f"none ({testbed.label})"
    measured = [
        outcome
        for outcome in outcomes
        if Side.HEAD in outcome.totals and Side.HEAD not in outcome.broken_sides
    ]
    blocks = [_block(each, subject, reference) for each in sorted(measured, key=_classic_order)]
    return "\n\n".join([f"GPU Name: {gpu} ", *blocks])


def _classic_order(outcome: Outcome) -> tuple[bool, bool, bool]:
    case = outcome.case
    return case.kind not in ("training", "loading"), case.world_size > 1, case.kind == "loading"


def _block(outcome: Outcome, subject: str, reference: str) -> str:
    mark = "" if outcome.case.muted else _MARKS.get(outcome.verdict, "")
    head = outcome.totals[Side.HEAD]
    lines = [mark + _time_line(outcome, subject, head)]
    if (speed := outcome.relative_speed) and Side.REFERENCE not in outcome.broken_sides:
        other = outcome.totals[Side.REFERENCE]
        quotient = f"{_time(outcome, other.step_seconds)} / {_time(outcome, head.step_seconds)}"
        digits = 3 if outcome.case.kind == "loading" else 2
        lines.append(_time_line(outcome, reference, other))
        lines.append(f"{mark}Relative speed: {speed:.{digits}f} (= {quotient})")
    return "\n".join(lines)


def _time_line(outcome: Outcome, framework: str, totals: Totals) -> str:
    case, params = outcome.case, outcome.case.params
    if case.kind == "training":
        what, details = params["model"], [f"input_shape={params['input_shape']}"]
    elif case.kind == "loading":
        what, details = "swin dataloader", [f"num_workers={params['num_workers']}"]
    else:
        what, details = case.suite, [f"{key}={value}" for key, value in sorted(params.items())]
    if case.world_size > 1:
        details += ["ddp", f"world size={case.world_size}"]
    if case.planted:
        details.append(f"planted {case.planted:.0%}")
    inside = ", ".join([f"{_time(outcome, totals.seconds)} / {totals.steps}", *details])
    line = f"{framework} {what} time: {_time(outcome, totals.step_seconds)} (= {inside})"
    return re.sub(r"\s", " ", line)


def _time(outcome: Outcome, seconds: float) -> str:
    if outcome.case.kind == "loading":
        return f"{seconds:.3f}s"
    return f"{seconds * 1000:.{1 if seconds >= 1e-3 else 6}f}ms"
