"""Paceline's own CSV, as it is exported, typed or saved by a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import is_day_first
from benchmarks.formats.documents import JSON_START, Row, check_nesting
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import ambiguous_mark, decimal_marks_in, read_number
from benchmarks.formats.paceline_rows import FIELDS, KNOWN_FIELDS, MAIN_FIELDS, add_row, field_name
from benchmarks.formats.speed_stats import has_speed_stats
from benchmarks.formats.spreadsheets import cell_text
from benchmarks.formats.text import shown

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")
_MOST_TITLE_LINES = 100
_LONGEST_HEADER = 20_000
_USUAL_DECIMAL_MARKS = {",": ".", ";": ",", "\t": ".", "|": "."}  # by delimiter

csv.field_size_limit(limits.LARGEST_BYTES)  # a cell of samples outgrows the default


@dataclass(frozen=True)
class Header:
    line: int
    start: int
    delimiter: str


def is_export(text: str) -> bool:
    """Whether this is Paceline's export, where colour codes and no-break spaces are data."""
    return text.startswith(",".join(FIELDS))


def _recognises(text: str) -> bool:
    header = None if JSON_START.match(text.lstrip()) else _find_header(text)
    return header is not None and (header.line == 1 or not has_speed_stats(text))


def _find_header(text: str) -> Header | None:
    """The first line that has three of the main columns, or just a name and a value."""
    for number, line in enumerate(islice(_LINE.finditer(text), _MOST_TITLE_LINES), start=1):
        for delimiter in _USUAL_DECIMAL_MARKS:
            cells = line[0][:_LONGEST_HEADER].split(delimiter, limits.MOST_COLUMNS)
            names = {field_name(cell[:100]) for cell in cells}
            if len(names.intersection(MAIN_FIELDS)) >= 3 or {"name", "value"} <= names:
                return Header(number, line.start(), delimiter)
    return None


def _read(text: str, found: Collector) -> None:
    header = _find_header(text)
    assert header
    text = text if is_export(text) else text.replace("\u00a0", " ")
    if text[: header.start].strip(f"\r\n\t \ufeff{header.delimiter}"):
        found.line = 1
        found.note("the text above the header is left out")
    rows = list(_rows(text, header, found))
    values = {row["value"] for _, row in rows if "value" in row}
    marks = decimal_marks_in(values) if any(map(ambiguous_mark, values)) else set()
    day_first = is_day_first({row.get("date", "") for _, row in rows})
    for found.line, row in rows:
        cell = row.get("value", "")
        row["value"] = read_number(cell, _decimal_mark(cell, marks, header.delimiter, found))
        if "params" in row:
            row["params"] = _params(row["params"], found)
        if "samples" in row:
            row["samples"] = _samples(row["samples"])
        row.setdefault("unit", "")
        add_row(row, found, day_first)


def _rows(text: str, header: Header, found: Collector) -> Iterator[tuple[int | None, Row]]:
    """Each row's line, and its cells that are not empty."""
    records = _records(text, header, found)
    headings = next(records)
    columns = _columns(headings, found)
    needed = 1 + max(index for name, index in columns.items() if name in MAIN_FIELDS)
    for count, cells in enumerate(records):
        if count >= limits.MOST_RESULTS:
            raise ValueError(limits.TOO_MANY_RESULTS)
        if cells[0].removeprefix("\ufeff") == headings[0] and cells[1:] == headings[1:]:
            continue  # joined files repeat their header
        if len(cells) < needed and cells[0].startswith("#"):
            found.note("a comment is left out")
            continue
        if len(cells) < needed or "".join(cells[len(headings) :]).strip():
            hint = "is it cut off" if len(cells) < needed else "does a cell need quotes"
            raise ValueError(
                f"the header has {len(headings)} cells and this row {len(cells)}; {hint}?"
            )
        if len(cells) <= max(columns.values()):
            found.note("the row ends early, so its last cells are read as empty")
        row = {
            name: cell
            for name, index in columns.items()
            if index < len(cells) and cells[index] and (cell := cell_text(cells[index]))
        }
        yield found.line, row


def _records(text: str, header: Header, found: Collector) -> Iterator[list[str]]:
    lines = io.StringIO(text[header.start :], newline="")
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    found.line = header.line
    try:
        for cells in reader:
            if len(cells) > limits.MOST_COLUMNS:
                raise ValueError(f"more than {limits.MOST_COLUMNS:,} columns")
            if "".join(cells).strip() not in ("", "```"):
                yield cells
            found.line = header.line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"a quote is misplaced or never closed ({error})") from error


def _columns(headings: list[str], found: Collector) -> dict[str, int]:
    columns: dict[str, int] = {}
    spelled_out = {heading.strip().lower() for heading in headings}
    for index, heading in enumerate(headings):
        name = field_name(heading[:100])
        is_spare_synonym = name in spelled_out and name != heading.strip().lower()
        if name not in KNOWN_FIELDS or is_spare_synonym:
            found.note(f"the column {shown(heading) if name else index + 1} is left out")
        elif columns.setdefault(name, index) != index:
            raise ValueError(f'the header has two columns for "{name}"')
    if missing := [name for name in ("name", "value", "unit") if name not in columns]:
        raise ValueError(
            f'the header has no column "{missing[0]}"; expected {",".join(MAIN_FIELDS)}'
        )
    return columns


def _decimal_mark(cell: str, marks: set[str], delimiter: str, found: Collector) -> str | None:
    """The decimal mark for 1.234 or 1,234: that of the other values, or else the delimiter's."""
    if not (mark := ambiguous_mark(cell)):
        return "."
    if len(marks) == 1:
        (known,) = marks
        if known != mark:
            found.note(f'"{mark}" is read as a thousands separator, to fit the other values')
        return known
    if marks or mark != _USUAL_DECIMAL_MARKS[delimiter]:
        return None
    if delimiter != ",":
        found.note(f'"{mark}" is read as a decimal mark, not as a thousands separator')
    return mark


def _params(cell: str, found: Collector) -> object:
    try:
        params = json.loads(cell)
    except RecursionError as error:
        raise ValueError(limits.TOO_DEEP) from error
    except ValueError as error:
        raise ValueError(f'"params" must be a JSON object, not {shown(cell)}') from error
    check_nesting(params, found.line)
    return params


def _samples(cell: str) -> list[float | None]:
    words = cell.split(maxsplit=limits.MOST_SAMPLES)
    try:
        return list(map(float, words))
    except ValueError:
        raise ValueError(
            f'"samples" must be up to {limits.MOST_SAMPLES:,} numbers with decimal points and '
            f"spaces between them, not {shown(cell)}"
        ) from None


FORMAT = ResultFormat("paceline-csv", _recognises, _read)
