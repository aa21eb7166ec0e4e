"""Paceline's own JSON: an export, the lines of `paceline parse`, or `paceline compare --json`."""

from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JsonObject, Row, name_at, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.paceline_rows import KNOWN_FIELDS, add_row, field_name
from benchmarks.formats.text import shown

VERSION = 1
_FOR_ALL = ("commit", "date", "framework", "device", "pull_request", "segment", "testbed", "unit")


def _field_names(content: JsonObject) -> set[str]:
    return {field_name(key[:100]) for key in content.fields}


def _read_results(content: JsonObject, found: Collector) -> None:
    document, documents = content
    if "results" not in _field_names(content):
        add_row(_with_field_names(document, KNOWN_FIELDS, found), found)
        return
    document = _with_field_names(document, frozenset(["format", "results", *_FOR_ALL]), found)
    _check_version(document)
    shared = {key: document[key] for key in _FOR_ALL if key in document}
    for row in documents.each(document["results"], '"results"'):
        add_row(shared | _with_field_names(row, KNOWN_FIELDS, found), found)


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


def _with_field_names(row: Row, known: frozenset[str], found: Collector) -> Row:
    if row.keys() <= known:
        return row
    fields: Row = {}
    for key, value in row.items():
        name = key if key in known else field_name(key[:100])
        if name in known and name not in fields and (name == key or name not in row):
            fields[name] = value
        else:
            found.note(f"the key {shown(key)} is left out")
    return fields


FORMAT = ResultFormat(
    "paceline-json",
    lambda content: bool(_field_names(content) & {"results", "name", "value"}),
    _read_results,
)
COMPARISON_FORMAT = ResultFormat(
    "paceline-compare",
    lambda content: {"cases", "verdict"} <= content.fields.keys(),
    _read_comparison,
)
