"""The CSV of Triton's perf_report: the x values, and then a column for each line of the plot."""

import re
from copy import copy

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole, metric_in, role_of
from benchmarks.formats.directions import better_by_name
from benchmarks.formats.file_names import stable_stem
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import is_number
from benchmarks.formats.paceline_rows import is_field
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown, words_of
from benchmarks.formats.tools.common import by_position, note_left_out
from benchmarks.formats.units import find_unit
from benchmarks.formats.values import is_value

# Newer versions end each line's heading with the y axis's label, as in `Triton (GB/s)`.
_LABELLED = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))*)\)")
_PROVIDER = re.compile(r"triton|torch|blas|cudnn|cutlass|flash|liger|apex", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d+(?:[.,]0+)?")
_WHOLE_FLOAT = re.compile(r"\d+[.,]0+")
_ROWS_LOOKED_AT = 1000


def _trimmed(table: Table) -> Table:
    """A copy without the blank columns and the remarks that a spreadsheet has on the right."""
    first, width = table.columns(1), len(table.keys)
    while width and not (
        table.keys[width - 1] and all(map(is_value, first[table.keys[width - 1]]))
    ):
        width -= 1
    trimmed = copy(table)
    trimmed.keys, trimmed.headings = table.keys[:width], table.headings[:width]
    return trimmed


def _split(table: Table) -> tuple[int, str | None]:
    """How many columns hold x values, and the label of the y axis if the headings have it."""
    labels = [match and match[2] for match in map(_labelled, table.headings)]
    if (label := labels[-1]) is not None:
        first = labels.index(label)
        is_shared = first > 0 and set(labels[first:]) == {label}
        # One heading alone may as well be a line's name, such as `Triton (FP8)`.
        if is_shared and (not label or _measures(label) or first < len(labels) - 1):
            return first, label
    columns = table.columns(_ROWS_LOOKED_AT)
    for at in range(1, len(table.keys) - 1):
        heading, cells = table.headings[at], columns[table.keys[at]]
        is_x = all(_WHOLE.fullmatch(each) or not is_number(each) for each in cells) and cells
        if _PROVIDER.search(heading) or not (is_x or role_of(heading, []) is ColumnRole.PARAMETER):
            return at, None
    return len(table.keys) - 1, None


def _labelled(heading: str) -> re.Match[str] | None:
    return _LABELLED.fullmatch(heading[:300])


def _measures(text: str) -> bool:
    return bool(metric_in(text)[1] or better_by_name(text))


def _lines(table: Table, first: int, label: str | None) -> list[str]:
    cut = None if label is None else -len(f" ({label})")
    return [each[:cut] for each in table.headings[first:]]


def _recognises(table: Table) -> bool:
    """Nothing marks the format, so a table of other numbers must not pass for it."""
    if any(is_field(each) or (each and is_number(each)) for each in table.headings):
        return False
    try:
        width, table = table.width_below, _trimmed(table)
        row = list(table.columns(1).values())
        if not (2 <= len(table.keys) <= width and all(table.headings) and row[0]):
            return False
        first, label = _split(table)
    except ValueError:
        return False
    lines = _lines(table, first, label)
    if any(map(_measures, lines)) or not all(is_value(each[0]) for each in row[first:] if each):
        return False
    is_numeric = is_number(row[0][0]) and (label is not None or _WHOLE_FLOAT.fullmatch(row[0][0]))
    is_named = table.keys[0] in ("model", "test", "kernel", "op", "case")
    return bool(is_numeric or (any(map(_PROVIDER.search, lines)) and not is_named))


def _read(table: Table, found: Collector) -> None:
    trimmed = _trimmed(table)
    first, label = _split(trimmed)
    lines = _lines(trimmed, first, label)
    found.line = table.line
    note_left_out(found, filter(None, table.headings[len(trimmed.keys) :]))
    if not (name := stable_stem(found.path)):
        name = "triton"
        found.note("only the file's name has the plot's name, so without it all plots are 'triton'")
    metric, unit = _metric(label, name, found)
    headings = list(by_position(table).items())[: len(trimmed.keys)]
    if label is None:
        found.note(f"the x values are taken to be {', '.join(map(shown, table.headings[:first]))}")
    for cells in table.rows(needed=len(headings)):
        params = {x: table.parameter(cells[key]) for key, x in headings[:first] if key in cells}
        for (key, _), line in zip(headings[first:], lines, strict=True):
            value = table.value(cells.get(key, "nan"), key)  # pandas writes NaN as nothing
            cause = value if isinstance(value, str) else "the value is zero" * (value == 0)
            found.add(
                name,
                params={**params, "provider": line},
                metric=metric,
                unit=unit,
                value=None if cause else value,
                broken=cause,
            )


def _metric(label: str | None, plot: str, found: Collector) -> tuple[str, str]:
    if label:
        return ("", label) if find_unit(label[:50]).known else metric_in(label)
    found.note("the file gives no unit; end each line's heading with it, as in `Triton (GB/s)`")
    return next(filter(better_by_name, reversed(words_of(plot))), "value"), ""


FORMAT = ResultFormat("triton", _recognises, _read)
