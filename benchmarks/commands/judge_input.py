"""Reads and checks the JSON lines that `paceline judge` takes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.formats.json_lines import as_json, field, label, read_lines


@dataclass(frozen=True)
class RecordedCase:
    name: str | int
    base: list[list[float]]
    head: list[list[float]]
    history: list[float]


@dataclass(frozen=True)
class RecordedRun:
    id: str | int
    paired: bool
    cases: list[RecordedCase]


def read_runs(content: bytes) -> Iterator[RecordedRun]:
    return read_lines(content, _run, "run")


def _run(row: object) -> RecordedRun:
    identifier = label(row, "id", "a run")
    paired = field(row, "paired", "a run")
    if not isinstance(paired, bool):
        raise ValueError(f'"paired" must be true or false, not {as_json(paired)}')
    cases = _list(field(row, "cases", "a run"), '"cases"')
    return RecordedRun(identifier, paired, [_case(case, paired) for case in cases])


def _case(row: Any, paired: bool) -> RecordedCase:
    name = label(row, "name", "a case")
    where = f"case {as_json(name)}"
    base, head = (
        _launches(field(row, side, where), f"{where}, {side}") for side in ("base", "head")
    )
    if paired:
        _check_pairs(base, head, where)
    history = row.get("history")
    history = [] if history is None else _samples(history, f"{where}, history")
    return RecordedCase(name, base, head, history)


def _check_pairs(base: list[list[float]], head: list[list[float]], where: str) -> None:
    hint = 'sides that were not measured in turns need "paired": false'
    if len(base) != len(head):
        raise ValueError(f"{where}: base has {len(base)} launches and head {len(head)}; {hint}")
    for number, (ours, theirs) in enumerate(zip(base, head, strict=True), start=1):
        if len(ours) != len(theirs):
            raise ValueError(
                f"{where}, launch {number}: base has {len(ours)} samples and head {len(theirs)}; "
                + hint
            )


def _launches(value: object, where: str) -> list[list[float]]:
    launches = _list(value, where)
    for number, launch in enumerate(launches, start=1):
        if not _samples(launch, f"{where}, launch {number}"):
            raise ValueError(f"{where}, launch {number}: has no samples")
    return launches


def _samples(value: object, where: str) -> list[float]:
    samples = _list(value, where)
    largest = sys.float_info.max
    for sample in samples:
        # Not isinstance(): true is an int.
        if type(sample) not in (float, int) or not 0 < sample <= largest:
            raise ValueError(f"{where}: {as_json(sample)} is not a finite number above zero")
    return samples


def _list(value: object, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{where}: expected a list, not {as_json(value)}")
    return value
