"""Writes Paceline's own CSV and JSON, piece by piece. Both read back to the same results."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.formats.paceline_json import VERSION
from benchmarks.formats.paceline_rows import FIELDS
from benchmarks.formats.readings import Reading
from benchmarks.formats.spreadsheets import spreadsheet_safe

__all__ = ["as_json", "spreadsheet_safe", "write_csv", "write_json"]

_ALWAYS = {"name", "params", "framework", "value", "unit"}
_JSON_FIELDS = (
    *("name", "params", "framework", "metric", "value", "unit", "better", "imported", "samples"),
    *("broken", "device", "commit", "date", "pull_request", "segment", "testbed"),
)


def write_csv(readings: Iterable[Reading]) -> Iterator[str]:
    yield ",".join(FIELDS) + "\r\n"
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for reading in readings:
        fields = as_json(reading)
        writer.writerow([_cell(fields.get(name)) for name in FIELDS])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def write_json(readings: Iterable[Reading]) -> Iterator[str]:
    yield f'{{"format": {VERSION}, "results": ['
    for index, reading in enumerate(readings):
        yield f"{',' if index else ''}\n{json.dumps(as_json(reading))}"
    yield "\n]}\n"


def as_json(reading: Reading) -> dict[str, Any]:
    """A reading's fields as JSON, without the optional ones that are empty."""
    fields = reading._asdict() | {
        "params": dict(reading.params),
        "samples": list(reading.samples),
        "date": reading.date and reading.date.isoformat(),
    }
    return {name: fields[name] for name in _JSON_FIELDS if fields[name] or name in _ALWAYS}


def _cell(value: object) -> str:
    if not value and not isinstance(value, float):
        return ""
    if isinstance(value, dict | bool):
        return json.dumps(value)
    if isinstance(value, list):
        return " ".join(map(repr, value))
    return spreadsheet_safe(str(value))
