"""The table and the JSON that `compare` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from benchmarks.explaining.causes import explain
from benchmarks.judging.outcome import Outcome
from benchmarks.records.evidence import Side
from benchmarks.records.explanation import Explanation
from benchmarks.records.verdict import Judgement, Verdict
from benchmarks.reports import figures

_STYLES = {Verdict.SLOWER: "red", Verdict.BROKEN: "red", Verdict.FASTER: "green"}


def print_table(console: Console, outcomes: Sequence[Outcome], reference: str) -> None:
    headings = ["Case", "Head", "Base", "Change", "Verdict", "Peak memory"]
    headings += [reference, "Relative speed"] if reference else []
    table = Table(*(Column(Text(name), overflow="fold") for name in headings), box=box.SIMPLE_HEAD)
    for outcome in outcomes:
        cells = [
            outcome.case.id,
            figures.side_time(outcome, Side.HEAD),
            figures.side_time(outcome, Side.BASE),
            figures.change(outcome.time),
            figures.verdict(outcome),
            figures.memory(outcome),
            figures.side_time(outcome, Side.REFERENCE),
            figures.relative_speed(outcome),
        ]
        table.add_row(*map(Text, cells[: len(headings)]), style=_STYLES.get(outcome.verdict))
    console.print(table)
    for outcome in outcomes:
        for remark in figures.remarks(outcome):
            console.print(Text(f"{outcome.case.id}: {remark}"))


def print_causes(
    console: Console, outcomes: Sequence[Outcome], explanations: Mapping[str, Explanation]
) -> None:
    for case, causes in _causes(outcomes, explanations).items():
        console.print(Text("\n  ".join([f"Why {case} is slower:", *causes])))


def explanations_as_json(
    outcomes: Sequence[Outcome], explanations: Mapping[str, Explanation]
) -> dict[str, Any]:
    return {
        case: {"causes": causes, **explanations.get(case, Explanation()).model_dump()}
        for case, causes in _causes(outcomes, explanations).items()
    }


def _causes(
    outcomes: Sequence[Outcome], explanations: Mapping[str, Explanation]
) -> dict[str, list[str]]:
    return {
        outcome.case.id: causes
        for outcome in outcomes
        if (causes := explain(outcome, outcomes, explanations.get(outcome.case.id)))
    }


def as_json(outcome: Outcome) -> dict[str, Any]:
    time = outcome.time or Judgement(outcome.verdict, 0)
    return {
        "name": outcome.case.id,
        "suite": outcome.case.suite,
        "params": outcome.case.params,
        **asdict(time),
        "verdict": outcome.verdict,
        "reason": outcome.reason,
        "at_fault": outcome.at_fault,
        "muted": outcome.case.muted,
        "seconds": {side: totals.step_seconds for side, totals in outcome.totals.items()},
        "peak_bytes": {side: totals.peak_bytes for side, totals in outcome.totals.items()},
        "relative_speed": outcome.relative_speed,
        "memory": asdict(outcome.memory) if outcome.memory else None,
        "metrics": {name: asdict(each) for name, each in outcome.metrics.items()},
        "different_work": outcome.different_work,
        "recorded": {
            side: {name: each.model_dump() for name, each in totals.recorded.items()}
            for side, totals in outcome.totals.items()
        },
        "tokens_a_second": outcome.tokens_a_second(Side.HEAD),
        "leak_bytes": outcome.leak_bytes,
        "dropped_operators": outcome.dropped_operators,
        "unchecked": outcome.unchecked,
        "same_code": outcome.same_code,
        "seconds_to_settle": outcome.seconds_to_settle,
        "remarks": figures.remarks(outcome),
    }
