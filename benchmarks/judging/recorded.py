"""Reads and checks the JSON lines that `paceline judge` takes."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.errors import UsageError
from benchmarks.formats.text import decode, with_plain_newlines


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
    # Not splitlines(): it also breaks at characters that a JSON string may hold.
    lines = with_plain_newlines(decode(content)).split("\n")
    if not any(line.strip() for line in lines):
        raise UsageError("the input is empty; expected one JSON object a line")
    for number, line in enumerate(lines, start=1):
        # Files that were joined may each bring a byte-order mark.
        text = line.removeprefix("\ufeff")
        if not text.strip():
            continue
        try:
            yield _run(json.loads(text))
        except json.JSONDecodeError as error:
            raise UsageError(
                f"line {number}, column {error.colno}: not JSON ({error.msg}); "
                "each run must be one object on one line"
            ) from error
        except (ValueError, RecursionError) as error:
            raise UsageError(f"line {number}: {error}") from error


def _run(row: object) -> RecordedRun:
    identifier = _label(row, "id", "a run")
    paired = _field(row, "paired", "a run")
    if not isinstance(paired, bool):
        raise ValueError(f'"paired" must be true or false, not {_shown(paired)}')
    cases = _list(_field(row, "cases", "a run"), '"cases"')
    return RecordedRun(identifier, paired, [_case(case, paired) for case in cases])


def _case(row: Any, paired: bool) -> RecordedCase:
    name = _label(row, "name", "a case")
    where = f"case {_shown(name)}"
    base, head = (
        _launches(_field(row, side, where), f"{where}, {side}") for side in ("base", "head")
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
            raise ValueError(f"{where}: {_shown(sample)} is not a finite number above zero")
    return samples


def _list(value: object, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{where}: expected a list, not {_shown(value)}")
    return value


def _label(row: object, key: str, owner: str) -> str | int:
    value = _field(row, key, owner)
    if not isinstance(value, str | int):
        raise ValueError(f'"{key}" must be text or a whole number, not {_shown(value)}')
    return value


def _field(row: object, key: str, owner: str) -> object:
    if not isinstance(row, dict):
        raise ValueError(f"{owner} must be an object, not {_shown(row)}")
    if key not in row:
        raise ValueError(f'{owner} has no "{key}"')
    return row[key]


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:59] + "…"
