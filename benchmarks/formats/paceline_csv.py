"""Tables that no one tool wrote: Paceline's own CSV, and any with a column for each metric."""

import json
import re

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole
from benchmarks.formats.dates import is_day_first
from benchmarks.formats.documents import Row, check_nesting
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.paceline_json import add_uploaded
from benchmarks.formats.paceline_rows import FIELDS, MAIN_FIELDS, Layout, field_name, is_field
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown

_ROWS_LOOKED_AT = 200  # to tell what each column holds
_COLUMNS_SEARCHED = 20  # further down, if they are empty in those rows


def is_export(text: str) -> bool:
    """Whether this is Paceline's export, where colour codes and no-break spaces are data."""
    return text.startswith(",".join(FIELDS))


def _has_values(table: Table) -> bool:
    names = set(map(field_name, table.headings))
    return "value" in names and len(names & {*MAIN_FIELDS, "metric"}) >= 2


def _has_metrics(table: Table) -> bool:
    """Whether it has a name, a metric and full rows, which a title or prose with commas has not."""
    try:
        first = table.columns(1)
    except ValueError:
        return False
    if any(re.match(r"[-+]?[\d.,]+(?!\w)", each) for each in table.headings):  # it is a row of data
        return False
    if sum(map(bool, first.values())) < 2 or table.width_below != len(table.keys):
        return False
    layout = _layout(table)
    return "name" in layout.fields and bool(layout.metrics)


def _layout(table: Table) -> Layout:
    headings, cells = (
        dict(zip(table.keys, table.headings, strict=True)),
        table.columns(_ROWS_LOOKED_AT),
    )
    late = [key for key in table.keys if key and not (cells[key] or is_field(headings[key]))]
    for key in late[:_COLUMNS_SEARCHED]:  # such as a metric that was added in later years
        cells[key] = sorted(filter(str.strip, table.distinct(key)))[:_ROWS_LOOKED_AT]
    layout = Layout(headings, cells)
    if layout.has_value or not layout.metrics:
        return layout
    # Parameters stand on the left, so unexplained whole numbers right of a metric are measured.
    right = table.keys[table.keys.index(layout.metrics[0]) :]
    return Layout(
        headings, cells, [key for key in right if layout.roles.get(key) is ColumnRole.UNSURE]
    )


def _read(table: Table, found: Collector) -> None:
    layout = _layout(table)
    found.line, fields = table.line, layout.fields
    if "name" not in fields or (layout.has_value and not layout.has_unit):
        missing = "unit" if "name" in fields else "name"
        raise ValueError(f'the header has no column "{missing}"; expected {",".join(MAIN_FIELDS)}')
    layout.note(found, "column")
    day_first = is_day_first(table.distinct(fields["date"])) if "date" in fields else None
    main = [key for name, key in fields.items() if name in MAIN_FIELDS] + layout.metrics[:1]
    params, samples = fields.get("params"), fields.get("samples")

    def read(cell: object, key: str) -> float | str | None:
        return table.value(str(cell or ""), key)

    for cells in table.rows(needed=1 + max(map(table.keys.index, main))):
        row: Row = cells
        if params in row:
            row[params] = _json(row[params], "params", found)
        if samples in row:
            row[samples] = _samples(row[samples])
        layout.add(row, found, read, table.parameter, day_first)


def _read_uploaded(table: Table, found: Collector) -> None:
    for cells in table.rows():
        nested = {key: _json(cells.get(key, "null"), key, found) for key in ("series", "samples")}
        add_uploaded({**cells, **nested}, found)


def _json(cell: str, key: str, found: Collector) -> object:
    try:
        value = json.loads(cell)
    except RecursionError as error:
        raise ValueError(limits.TOO_DEEP) from error
    except ValueError as error:
        raise ValueError(f'"{key}" must be a JSON object, not {shown(cell)}') from error
    check_nesting(value, found.line)
    return value


def _samples(cell: str) -> list[float | None]:
    words = cell.split(maxsplit=limits.MOST_SAMPLES)
    try:
        return list(map(float, words))
    except ValueError:
        raise ValueError(
            f'"samples" must be up to {limits.MOST_SAMPLES:,} numbers with decimal points and '
            f"spaces between them, not {shown(cell)}"
        ) from None


FORMAT = ResultFormat("paceline-csv", _has_values, _read)
UPLOADED_FORMAT = ResultFormat(
    "paceline-csv", lambda table: table.has("upload", "commit", "series", "value"), _read_uploaded
)
METRIC_COLUMNS_FORMAT = ResultFormat("table", _has_metrics, _read)
