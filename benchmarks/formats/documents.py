"""Loads JSON or JSON lines within the limits, and remembers the line of each result."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.readings import UnreadableResults
from benchmarks.formats.text import shown

Row = dict[str, Any]

# Joined files may each bring a byte-order mark, and pasted ones a code fence.
_BETWEEN = re.compile(r"(?:[\s\ufeff]++|```\w*+)*+")
_LIST_OF_OBJECTS = re.compile(r"\[\s*+\{")
_MOST_MEMBERS = 20_000  # Bencher's format has a key for each benchmark
JSON_START = re.compile(r"""^[ \t\ufeff]*+(?:\{\s*+(?:["'}/]|\Z)|\[\s*+(?:[\[{\]]|\Z))""", re.M)


class Documents:
    """The JSON values of a text. A list at the top stands for its items."""

    def __init__(self, text: str, start: int, found: Collector) -> None:
        if text.count("{") + text.count("[") > limits.MOST_CONTAINERS:
            raise limits.TooLarge(f"more than {limits.MOST_CONTAINERS:,} objects and lists")
        self._found = found
        self._decoder: Any = json.JSONDecoder()
        self._lines: dict[int, int] = {}  # by id()
        self._line, self._counted_to = 1, 0
        self._members = self._items = 0
        self.values: list[Any] = []
        try:
            while (start := _skip(text, start)) < len(text):
                start = self._load(text, start)
        except json.JSONDecodeError as error:
            ended = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the file is cut off" if ended else error.msg.removesuffix(" at")
            raise UnreadableResults(
                f"not JSON at column {error.colno} ({cause})", error.lineno
            ) from error
        except RecursionError as error:
            raise UnreadableResults(limits.TOO_DEEP, self._line) from error
        except ValueError as error:
            raise UnreadableResults("a number has too many digits", self._line) from error

    def each(self, rows: object, what: str) -> Iterator[Row]:
        """Yields a list's objects, with the collector at the line of each."""
        if not isinstance(rows, list):
            raise ValueError(f"{what} must be a list, not {shown(rows)}")
        if len(rows) > limits.MOST_RESULTS:
            raise limits.TooLarge(limits.TOO_MANY_RESULTS)
        for row in rows:
            self._found.line = self._lines.get(id(row), self._found.line)
            if not isinstance(row, dict):
                raise ValueError(f"{what} must be objects, and one is {shown(row)}")
            yield row

    def _load(self, text: str, start: int) -> int:
        line = self._line_at(text, start)
        try:
            # Only the first object is walked in Python, to keep JSON lines fast.
            if text[start] == "{" and not self.values:
                value, end = self._decoder.parse_object(
                    (text, start + 1), True, self._scan_member, None, None
                )
            else:
                value, end = self._scan_member(text, start)
        except StopIteration as stop:
            raise json.JSONDecodeError("Expecting value", text, stop.value) from None
        self._lines[id(value)] = line
        check_nesting(value, line)
        self.values += value if isinstance(value, list) else [value]
        if len(self.values) > limits.MOST_RESULTS:
            raise limits.TooLarge(limits.TOO_MANY_RESULTS, line)
        return int(end)

    def _scan_member(self, text: str, start: int) -> Any:
        self._members += not self.values
        if self._members > _MOST_MEMBERS:
            raise UnreadableResults(f"an object has more than {_MOST_MEMBERS:,} keys", self._line)
        if _LIST_OF_OBJECTS.match(text, start):
            return self._decoder.parse_array((text, start + 1), self._scan_item)
        return self._decoder.scan_once(text, start)

    def _scan_item(self, text: str, start: int) -> tuple[Any, int]:
        line = self._line_at(text, start)
        self._items += 1
        if self._items > limits.MOST_RESULTS:
            raise limits.TooLarge(limits.TOO_MANY_RESULTS, line)
        value, end = self._decoder.scan_once(text, start)
        self._lines[id(value)] = line
        return value, end

    def _line_at(self, text: str, position: int) -> int:
        self._line += text.count("\n", self._counted_to, position)
        self._counted_to = position
        return self._line


class JsonObject(NamedTuple):
    """One object at the top of a file. `source.each` walks its lists and keeps track of lines."""

    fields: Row
    source: Documents


def lists_benchmarks(own_key: str, benchmark_key: str) -> Callable[[JsonObject], bool]:
    """Recognises a list `benchmarks` by a key beside it, or by a key of its first item."""

    def recognises(content: JsonObject) -> bool:
        rows = content.fields.get("benchmarks")
        first = rows[0] if isinstance(rows, list) and rows else None
        is_own = own_key in content.fields or (isinstance(first, dict) and benchmark_key in first)
        return "benchmarks" in content.fields and is_own

    return recognises


def check_nesting(value: object, line: int | None) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.DEEPEST_NESTING + 1):
        level = [
            child
            for each in level
            for child in (each.values() if type(each) is dict else each)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise UnreadableResults(limits.TOO_DEEP, line)


def text_at(row: Mapping[str, Any], key: str) -> str | None:
    value = row.get(key)
    if value is None or isinstance(value, str):
        return value
    if type(value) in (int, float):
        return str(value)
    raise ValueError(f'"{key}" must be text, not {shown(value)}')


def name_at(row: Mapping[str, Any], key: str) -> str:
    if (name := text_at(row, key)) is None:
        raise ValueError(f'a result has no "{key}"')
    return name


def object_at(row: Mapping[str, Any], key: str) -> Row:
    value = row.get(key)
    if value is None or isinstance(value, dict):
        return value or {}
    raise ValueError(f'"{key}" must be an object, not {shown(value)}')


def list_at(row: Mapping[str, Any], key: str) -> list[Any]:
    value = row.get(key)
    if value is not None and not isinstance(value, list):
        raise ValueError(f'"{key}" must be a list, not {shown(value)}')
    if value and len(value) > limits.MOST_SAMPLES:
        raise ValueError(f'"{key}" has more than {limits.MOST_SAMPLES:,} items')
    return value or []


def _skip(text: str, start: int) -> int:
    match = _BETWEEN.match(text, start)
    return match.end() if match else start
