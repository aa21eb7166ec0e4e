"""Reads a table as a program, a person or a spreadsheet saved it: CSV of any kind, or Markdown."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import key_of
from benchmarks.formats.numbers import ambiguous_mark, decimal_marks_in
from benchmarks.formats.spreadsheets import cell_text
from benchmarks.formats.values import Value, read_value

Cells = dict[str, str]  # a row's cells that are not empty, by their columns' keys

_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_RULE = re.compile(r"[ :|+-]*-[ :|+-]*")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_PLAIN_NUMBER = re.compile(r"\d+(?:\.(?:\d\d?|\d{4,}))?(?:e[-+]\d+)?|0\.\d+", re.ASCII)
_TOTAL = re.compile(r"\**(?:(?:grand |sub ?)?totals?|average|geomean):?\**", re.IGNORECASE)
_MOST_TITLE_LINES = 100
_LONGEST_HEADER = 20_000
_USUAL_DECIMAL_MARKS = {",": ".", ";": ",", "\t": ".", "|": "."}  # by delimiter

csv.field_size_limit(limits.LARGEST_BYTES)  # a cell of samples outgrows the default


def possible_tables(text: str, found: Collector) -> Iterator["Table"]:
    """A table for each line near the top that could be a header, and each separator in it."""
    for number, line in enumerate(islice(_LINE.finditer(text), _MOST_TITLE_LINES), start=1):
        header = line[0][:_LONGEST_HEADER].replace("\0", "")
        for delimiter in sorted(_USUAL_DECIMAL_MARKS, key=header.count, reverse=True):
            if delimiter in header:
                cells = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
                yield Table(text, line.start(), number, delimiter, cells, found)


class Table:
    """A Table is the text from one header on. `keys` are its headings, as `key_of` spells them."""

    def __init__(
        self, text: str, start: int, line: int, delimiter: str, cells: list[str], found: Collector
    ) -> None:
        self.text, self.start, self.line, self.delimiter = text, start, line, delimiter
        self._found, self._header = found, cells
        self._is_markdown = delimiter == "|" and not cells[0].strip()
        self.headings = [each.strip().strip("\ufeff") for each in self._inner(cells)]
        self.keys = [key_of(each) for each in self.headings]

    def has(self, *keys: str) -> bool:
        return all(key in self.keys for key in keys)

    def rows(self, needed: int = 1) -> Iterator[Cells]:
        """Yield each row, with the collector at its line. A row needs `needed` cells."""
        found, keys, width = self._found, self.keys, len(self.keys)
        if self.text[: self.start].strip(f"\r\n\t \ufeff{self.delimiter}"):
            found.line = 1
            found.note("the text above the header is left out")
        found.line = self.line
        if twice := next((key for at, key in enumerate(keys) if key and key in keys[:at]), None):
            raise ValueError(f'the header has two columns for "{twice}"')
        above: Cells = {}
        for count, (found.line, cells) in enumerate(self._records()):
            if count >= limits.MOST_RESULTS:
                raise limits.TooLarge(limits.TOO_MANY_RESULTS)
            if len(cells) != width and not self._fits(cells, needed):
                continue
            pairs = zip(keys, map(cell_text, cells), strict=False)
            row = {key: cell for key, cell in pairs if cell}
            if not self._is_a_total(row, above):
                yield (above := row)

    def columns(self, rows: int) -> dict[str, list[str]]:
        """The cells of the first rows that are not empty, by key."""
        columns: dict[str, list[str]] = {key: [] for key in self.keys}
        for _, cells in islice(self._records(), rows):
            for key, cell in zip(self.keys, cells, strict=False):
                if cell := cell_text(cell):
                    columns[key].append(cell)
        return columns

    @property
    def width_below(self) -> int:
        """The number of cells in the first row."""
        return next((len(cells) for _, cells in self._records()), 0)

    def distinct(self, key: str) -> set[str]:
        at = self.keys.index(key)
        records = islice(self._records(), limits.MOST_RESULTS)
        return {cells[at] for _, cells in records if at < len(cells)}

    def value(self, cell: str, key: str) -> Value:
        """Parse a cell of the column `key` as a number or a word. An empty one gives None."""
        if _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
        return read_value(cell, self._decimal_mark(cell, key))

    def parameter(self, cell: str) -> str:
        """A parameter's cell, with a point for a spreadsheet's decimal comma."""
        is_decimal = self.delimiter == ";" and _DECIMAL_COMMA.fullmatch(cell)
        return cell.replace(",", ".") if is_decimal else cell

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The line and the cells of each row below the header that is not blank."""
        lines = (line[0] for line in _LINE.finditer(self.text, self.start))
        if self._is_markdown:  # where a backslash escapes a bar, and nothing else
            lines = (each.replace("\\", "\\\\").replace("\\\\|", "\\|") for each in lines)
        quoting: Literal[0, 3] = csv.QUOTE_NONE if self._is_markdown else csv.QUOTE_MINIMAL
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=True,
            quoting=quoting,
            escapechar="\\" if self._is_markdown else None,
        )
        line, header = self.line, self._header
        try:
            for cells in reader:
                if len(cells) > limits.MOST_COLUMNS:
                    self._found.line = line
                    raise ValueError(f"more than {limits.MOST_COLUMNS:,} columns")
                text = "".join(cells).strip()
                # Joined files repeat their header.
                is_header = line == self.line or (len(cells) > 1 and cells[1:] == header[1:])
                is_rule = self.delimiter == "|" and _RULE.fullmatch(text)
                if text and text != "```" and not (is_header or is_rule):
                    yield line, self._inner(cells)
                line = self.line + reader.line_num
        except csv.Error as error:
            self._found.line = line
            raise ValueError(f"a quote is misplaced or never closed ({error})") from error

    def _inner(self, cells: list[str]) -> list[str]:
        """The cells without the empty ones that Markdown's outer bars make."""
        if not self._is_markdown or len(cells) < 2:
            return cells
        return cells[1:-1] if not cells[-1].strip() else cells[1:]

    def _fits(self, cells: list[str], needed: int) -> bool:
        """Whether a row of another width than the header's is read."""
        width = len(self.keys)
        if len(cells) < width and (
            (self._is_markdown and len(cells) < 2) or cells[0].startswith("#")
        ):
            self._found.note("a comment is left out")
            return False
        if len(cells) < needed or "".join(cells[width:]).strip():
            hint = "is it cut off" if len(cells) < needed else "does a cell need quotes"
            raise ValueError(f"the header has {width} cells and this row {len(cells)}; {hint}?")
        if any(self.keys[len(cells) :]):
            self._found.note("the row ends early, so its last cells are read as empty")
        return True

    def _is_a_total(self, row: Cells, above: Cells) -> bool:
        """Whether a row only sums others up. With all its cells, `total` may be a benchmark."""
        if not (above and _TOTAL.fullmatch(label := next(iter(row.values()), ""))):
            return False
        if is_sparse := len(row) < len(above):
            self._found.note(f"the row {label!r} is left out")
        else:
            self._found.note(f"{label!r} is read as a benchmark; remove the row if it is a sum")
        return is_sparse

    def _decimal_mark(self, cell: str, key: str) -> str | None:
        """The decimal mark for 1.234 or 1,234: that of its column, or else the delimiter's."""
        if not (mark := ambiguous_mark(cell)):
            return "."
        if len(marks := self._marks[key]) == 1:
            (known,) = marks
            if known != mark:
                self._found.note(
                    f'"{mark}" is read as a thousands separator, to fit the other values'
                )
            return known
        if marks or mark != _USUAL_DECIMAL_MARKS[self.delimiter]:
            return None
        if self.delimiter != "," and not self._is_markdown:
            self._found.note(f'"{mark}" is read as a decimal mark, not as a thousands separator')
        return mark

    @cached_property
    def _marks(self) -> defaultdict[str, set[str]]:
        marks: defaultdict[str, set[str]] = defaultdict(set)
        if self.delimiter != "," or '"' in self.text:  # or no number can hold a comma
            for _, cells in islice(self._records(), limits.MOST_SAMPLES // len(self.keys)):
                for key, cell in zip(self.keys, cells, strict=False):
                    if any(mark in cell and mark not in marks[key] for mark in ".,"):
                        marks[key] |= decimal_marks_in([cell])
        return marks
