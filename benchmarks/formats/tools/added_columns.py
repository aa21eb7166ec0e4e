"""Reads the columns that a script, a person or a newer version added to a tool's table."""

from collections.abc import Collection

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole, metric_in, role_of
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import Row
from benchmarks.formats.paceline_rows import field_name
from benchmarks.formats.tables import Cells, Table
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import note_left_out

_FIELDS = ("commit", "date", "device", "framework")
_ROWS_LOOKED_AT = 200


class AddedColumns:
    """AddedColumns are all but the `known` ones. They get the roles they have in any table."""

    def __init__(self, table: Table, known: Collection[str], found: Collector) -> None:
        self._table, self._found = table, found
        cells = table.columns(_ROWS_LOOKED_AT)
        headings = dict(zip(table.keys, table.headings, strict=True))
        added = {key: heading for key, heading in headings.items() if key not in known}
        self._fields = {field_name(key): key for key in added if field_name(key) in _FIELDS}
        roles = {
            key: role_of(heading, cells[key])
            for key, heading in added.items()
            if key not in self._fields.values()
        }
        self._params = [
            key for key in roles if roles[key] in (ColumnRole.PARAMETER, ColumnRole.UNSURE)
        ]
        self._labels = [key for key in roles if roles[key] is ColumnRole.LABEL]
        self._metrics = {
            key: metric_in(added[key]) for key in roles if roles[key] is ColumnRole.METRIC
        }
        read = {*self._params, *self._labels, *self._metrics}
        found.line = table.line
        note_left_out(found, (added[key] for key in roles if key not in read))
        for key in self._params:
            found.note(f"the column {shown(added[key])} is read as a parameter")

    def place(self, cells: Cells, params: Row, labels: Row, device: str | None = None) -> Row:
        """The arguments of `Collector.add` that a row's results share."""
        fields: Row = {name: cells[key] for name, key in self._fields.items() if key in cells}
        own = {key: self._table.parameter(cells[key]) for key in self._params if key in cells}
        return {
            "device": device,
            **fields,
            "date": date_or_note(fields.get("date"), self._found),
            "params": params | own,
            "labels": labels | {key: cells[key] for key in self._labels if key in cells},
        }

    def add_metrics(self, name: str, cells: Cells, place: Row) -> None:
        for key, (metric, unit) in self._metrics.items():
            if key in cells:
                value = self._table.value(cells[key], key)
                self._found.add(name, metric=metric, unit=unit, value=value, **place)
