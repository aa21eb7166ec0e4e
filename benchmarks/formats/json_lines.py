"""JSON lines, as `paceline judge` and `paceline steps` take them."""

import json
from collections.abc import Callable, Iterator
from typing import TypeVar

from benchmarks.errors import UsageError
from benchmarks.formats.text import decode, with_plain_newlines

_Item = TypeVar("_Item")


def read_lines(content: bytes, convert: Callable[[object], _Item], noun: str) -> Iterator[_Item]:
    """Convert each JSON line. A ValueError from `convert` is reported with the line's number."""
    # Not splitlines(): it also breaks at characters that a JSON string may hold.
    lines = with_plain_newlines(decode(content)).split("\n")
    if not any(line.strip() for line in lines):
        raise UsageError("the input is empty; expected one JSON object a line")
    for number, line in enumerate(lines, start=1):
        try:
            # Files that were joined may each bring a byte-order mark.
            if row := line.removeprefix("\ufeff").rstrip():
                yield convert(json.loads(row))
        except json.JSONDecodeError as error:
            raise UsageError(
                f"line {number}, column {error.colno}: not JSON ({error.msg}); "
                f"each {noun} must be one object on one line"
            ) from error
        except (ValueError, OverflowError, RecursionError) as error:
            raise UsageError(f"line {number}: {error}") from error


def field(row: object, key: str, owner: str) -> object:
    if not isinstance(row, dict):
        raise ValueError(f"{owner} must be an object, not {as_json(row)}")
    if key not in row:
        raise ValueError(f'{owner} has no "{key}"')
    return row[key]


def label(row: object, key: str, owner: str) -> str | int:
    value = field(row, key, owner)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f'"{key}" must be text or a whole number, not {as_json(value)}')
    return value


def as_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:59] + "…"
