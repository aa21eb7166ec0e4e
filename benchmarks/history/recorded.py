"""Reads and checks the JSON lines that `paceline steps` takes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.errors import UsageError


@dataclass(frozen=True)
class RecordedSeries:
    id: str | int
    values: list[float | None]


def read_series(content: bytes) -> Iterator[RecordedSeries]:
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        number = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise UsageError(f"line {number}: not valid {encoding}; save the file as UTF-8") from error
    if not text.strip():
        raise UsageError("the input is empty; expected one JSON object a line")
    # Not splitlines(): it also breaks at characters that a JSON string may hold.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            # Files that were joined may each bring a byte-order mark.
            if row := line.removeprefix("\ufeff").rstrip():
                yield _series(json.loads(row))
        except json.JSONDecodeError as error:
            raise UsageError(
                f"line {number}, column {error.colno}: not JSON ({error.msg}); "
                "each series must be one object on one line"
            ) from error
        except (ValueError, OverflowError, RecursionError) as error:
            raise UsageError(f"line {number}: {error}") from error


def _series(row: object) -> RecordedSeries:
    if not isinstance(row, dict):
        raise ValueError(f"a series must be an object, not {_shown(row)}")
    for key in ("id", "values"):
        if key not in row:
            raise ValueError(f'a series has no "{key}"')
    # Not isinstance(), here and below: true is an int.
    if type(row["id"]) not in (str, int):
        raise ValueError(f'"id" must be text or a whole number, not {_shown(row["id"])}')
    if not isinstance(row["values"], list):
        raise ValueError(f'"values" must be a list, not {_shown(row["values"])}')
    for index, value in enumerate(row["values"]):
        if value is not None and type(value) not in (float, int):
            raise ValueError(f"values[{index}] must be a number or null, not {_shown(value)}")
    values = [None if value is None else float(value) for value in row["values"]]
    return RecordedSeries(row["id"], values)


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:59] + "…"
