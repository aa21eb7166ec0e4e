"""Tells which table an export holds, and reads its rows one by one."""

import contextlib
import csv
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from benchmarks.errors import UsageError
from benchmarks.formats.collector import Collector
from benchmarks.formats.readings import UnreadableResults
from benchmarks.formats.splitting import split_records
from benchmarks.formats.spreadsheets import cell_text
from benchmarks.formats.tables import Table, possible_tables
from benchmarks.formats.text import shown
from dashboard.web.api.exports import FORMAT_VERSION

# Each table, with the columns that every release has written and an import reads. Parents go first.
TABLES = {
    "pulls": "key title author state head base pushed_at verdict",
    "runs": "id kind pull_request pool head base state verdict note created_at finished_at",
    "cases": "run case device verdict reason time memory seconds relative_speed",
    "launches": "run worker created_at voided launch",
    "uploads": "id name format pull_request results notes imported voided created_at",
    "uploaded": "upload commit series value samples broken",
    "results": "commit name framework value unit metric segment testbed",
    "alerts": "kind title status finding owner note since until created_at steps",
}
ONE_SERVER = "import each server's exports with a command of their own"
_JSON_HEAD = re.compile(r'\s*\{\s*"format"\s*:\s*(\d{1,9})\s*,\s*"(\w+)"\s*:\s*\[')
_START = 100_000  # characters in which the header is looked for
_Row = TypeVar("_Row", bound=BaseModel)


@dataclass(frozen=True)
class ExportFile:
    path: Path
    table: str
    header: Table | None  # None if it is JSON

    @property
    def is_empty(self) -> bool:
        with _opened(self.path) as stream:
            return not next(self._fields(stream), None)

    def rows(self, model: type[_Row]) -> Iterator[tuple[int, _Row]]:
        """Each row with its line."""
        delimiter = self.header and self.header.delimiter
        with _opened(self.path) as stream:
            for line, fields in self._fields(stream):
                try:
                    row = model.model_validate(fields, context=delimiter)
                except ValidationError as error:
                    raise UnreadableResults(_describe(error), line) from None
                yield line, row

    def batches(self, model: type[_Row], size: int = 200) -> Iterator[list[tuple[int, _Row]]]:
        """The rows, as many at a time as one short transaction stores."""
        rows = self.rows(model)
        return iter(lambda: list(islice(rows, size)), [])

    def _fields(self, stream: TextIO) -> Iterator[tuple[int, Any]]:
        return _cells(stream, self.header) if self.header else _objects(stream)


def find_exports(paths: Sequence[Path]) -> tuple[list[ExportFile], list[Path]]:
    """The exports in the order of importing, and the other files that their folders hold."""
    found, others = [], []
    for path in paths:
        with blaming(path):
            inside = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
        named = [each for each in inside if each == path or each.suffix in (".csv", ".json")]
        if not (own := [export for each in named if (export := _recognise(each))]):
            problem = "it holds none" if path.is_dir() else "this is not one"
            raise UsageError(
                f"{path}: {problem} of Paceline's exports, which are CSV or JSON of the tables "
                f'{", ".join(TABLES)} (JSON starts with "format", and then the table); '
                "`paceline upload` takes other result files"
            )
        found += own
        others += [each for each in inside if each not in {export.path for export in own}]
    return sorted(found, key=lambda each: list(TABLES).index(each.table)), others


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put a file's name before whatever is wrong with it."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not valid {error.encoding}; save the file as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _opened(path: Path) -> TextIO:
    with path.open("rb") as stream:
        encoding = json.detect_encoding(stream.read(4))
    return path.open(encoding=encoding, newline="")


def _recognise(path: Path) -> ExportFile | None:
    with blaming(path), _opened(path) as stream:
        if head := _JSON_HEAD.match(start := stream.read(_START)):
            if int(head[1]) != FORMAT_VERSION:
                raise UsageError(f"this release reads format {FORMAT_VERSION}, not {head[1]}")
            return ExportFile(path, head[2], None) if head[2] in TABLES else None
    for header in possible_tables(start, Collector()):
        for table, columns in TABLES.items():
            if not (missing := [each for each in columns.split() if not header.has(each)]):
                return ExportFile(path, table, header)
            if len(missing) == 1:
                raise UsageError(f'{path}: line {header.line}: there is no column "{missing[0]}"')
    return None


def _objects(stream: TextIO) -> Iterator[tuple[int, Any]]:
    file = split_records(stream)
    line = 1 + file.head.count("\n")
    try:
        for record in file.records:
            text = record.lstrip(" \t\r\n,\ufeff")
            line += record.count("\n")
            yield line - text.count("\n"), json.loads(text)
    except UnreadableResults:
        raise UnreadableResults("the JSON is cut off or damaged after this line", line) from None


def _cells(stream: TextIO, header: Table) -> Iterator[tuple[int, Any]]:
    """Each row's cells that are not empty, by column."""
    keys, lines = header.keys, islice(stream, header.line, None)
    if twice := next((key for key in keys if key and keys.count(key) > 1), None):
        raise UnreadableResults(f'the header has two columns for "{twice}"', header.line)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            if "".join(cells).strip() and cells[1:] != header.headings[1:]:
                if len(cells) < len(keys) or "".join(cells[len(keys) :]).strip():
                    problem = f"the header has {len(keys)} cells and this row {len(cells)}"
                    raise UnreadableResults(f"{problem}; is it cut off, or a quote missing?", line)
                pairs = zip(keys, map(cell_text, cells), strict=False)
                yield line, {key: cell for key, cell in pairs if cell}
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UnreadableResults(f"a quote is misplaced or never closed ({error})", line) from None


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "the row"
    if first["type"] == "missing":
        return f'"{where}" is missing or empty'
    if first["type"] == "value_error":
        return f'"{where}": {first["ctx"]["error"]}'
    return f'"{where}": {first["msg"]}, not {shown(first["input"])}'
