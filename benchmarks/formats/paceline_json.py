"""Paceline's own JSON: an export, the lines of `paceline parse`, or `paceline compare --json`."""

from collections.abc import Collection
from functools import lru_cache

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import key_of
from benchmarks.formats.documents import JsonObject, Row, name_at, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.paceline_rows import FIELDS, Layout, field_name
from benchmarks.formats.text import shown
from benchmarks.formats.values import Value, read_value

VERSION = 1
_PLAIN = frozenset(FIELDS)
_FOR_ALL = ("commit", "date", "framework", "device", "pull_request", "segment", "testbed", "unit")


def _holds_results(content: JsonObject) -> bool:
    row, metrics = _flattened(content.fields)
    fields = {field_name(key): value for key, value in row.items()}
    if "results" in fields or "value" in fields or {"name", "unit"} <= fields.keys():
        return True
    is_flat = not any(
        isinstance(each, dict | list) for key, each in fields.items() if key != "params"
    )
    layout = _layout(row, metrics)
    return is_flat and "name" in layout.fields and bool(layout.metrics)


def _read_results(content: JsonObject, found: Collector) -> None:
    document, documents = content
    listed = next((key for key in document if field_name(key) == "results"), None)
    if listed is None:
        _add(document, found)
        return
    shared = {key: value for key, value in document.items() if field_name(key) in _FOR_ALL}
    _check_version({key_of(key): value for key, value in document.items()})
    for key in document:
        if key not in shared and key_of(key) not in ("format", "results"):
            found.note(f"the key {shown(key)} is left out")
    for row in documents.each(document[listed], '"results"'):
        _add(shared | row, found)


def _add(row: Row, found: Collector) -> None:
    row, metrics = _flattened(row)
    layout = _layout(row, metrics)
    if not (layout.has_value or layout.metrics):
        name = name_at(row, layout.fields.get("name", "name"))
        raise ValueError(f'{shown(name)} has no "value"')
    layout.note(found, "key")
    layout.add(row, found, _value)


def _flattened(row: Row) -> tuple[Row, list[str]]:
    """A row with its object of metrics spread out and its settings as `params`, and those keys."""
    if not isinstance(row.get("metrics"), dict):
        return row, []
    settings = next((key for key in ("config", "parameters", "args") if key in row), "params")
    rest = {("params" if key == settings else key): each for key, each in row.items()}
    return rest.pop("metrics") | rest, list(row["metrics"])


def _layout(row: Row, metrics: Collection[str] = ()) -> Layout:
    if (keys := tuple(row)) and row.keys() <= _PLAIN:
        return _plain_layout(keys)
    return Layout({key: key for key in row}, {key: [value] for key, value in row.items()}, metrics)


@lru_cache(maxsize=64)
def _plain_layout(keys: tuple[str, ...]) -> Layout:
    """The layout of rows with Paceline's own keys alone, which does not depend on their values."""
    return Layout({key: key for key in keys}, {key: [None] for key in keys})


def _value(value: object, _key: str) -> Value:
    return read_value(value, None if isinstance(value, str) and "," in value else ".")


def _read_uploaded(content: JsonObject, found: Collector) -> None:
    document, documents = content
    _check_version(document)
    for row in documents.each(document["uploaded"], '"uploaded"'):
        add_uploaded(row, found)


def add_uploaded(row: Row, found: Collector) -> None:
    """Add a row of the export `uploaded`, unless it never counted in the history."""
    if str(row.get("counts")).lower() == "false":
        found.note("results of voided uploads and of pull requests are left out")
        return
    series, found.is_export = object_at(row, "series"), True
    own: Row = {
        key: row[key] for key in ("commit", "value", "samples", "broken", "segment") if key in row
    }
    own |= {key: series.get(key) for key in ("metric", "unit", "better", "framework", "device")}
    _add(own | {"name": series.get("case")}, found)


def _read_comparison(content: JsonObject, found: Collector) -> None:
    document, documents = content
    _check_version(document)
    found.note("head's results are read; the other sides and the verdicts are left out")
    device = text_at(document, "device")
    for case in documents.each(document["cases"], '"cases"'):
        name, seconds = name_at(case, "name"), object_at(case, "seconds").get("head")
        if case.get("at_fault") == "head":
            found.add(name, unit="s", broken=text_at(case, "reason") or "failed", device=device)
        elif seconds is None:
            found.note(f"{shown(name)} is left out: head was not measured")
        else:
            found.add(name, unit="s", value=read_number(seconds), device=device)
            if (peak := object_at(case, "peak_bytes").get("head")) is not None:
                found.add(name, unit="B", value=read_number(peak), device=device)


def _check_version(document: Row) -> None:
    version = document.get("format", VERSION)
    if version not in (VERSION, str(VERSION)):
        raise ValueError(f"this release reads format {VERSION}, not {shown(version)}")


FORMAT = ResultFormat("paceline-json", _holds_results, _read_results)
UPLOADED_FORMAT = ResultFormat(
    "paceline-json", lambda content: {"format", "uploaded"} == content.fields.keys(), _read_uploaded
)
COMPARISON_FORMAT = ResultFormat(
    "paceline-compare",
    lambda content: {"cases", "verdict"} <= content.fields.keys(),
    _read_comparison,
)
