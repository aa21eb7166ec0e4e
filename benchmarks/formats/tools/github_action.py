"""The history that github-action-benchmark keeps, as data.js or as plain JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.directions import read_better
from benchmarks.formats.documents import Documents, JsonObject, Row, name_at, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.readings import Better
from benchmarks.formats.text import with_plain_newlines
from benchmarks.formats.tools.common import first_of, note_left_out, sha_in
from benchmarks.formats.units import find_unit
from benchmarks.formats.values import read_value

_PREFIX = re.compile(r"^[ \t\ufeff]*+window\.BENCHMARK_DATA\s*+=\s*+", re.MULTILINE)
_HIGHER = ("benchmarkjs", "pytest")
_LOWER = ("cargo", "go", "benchmarkluau", "googlecpp", "catch2", "julia", "jmh", "benchmarkdotnet")
_THREADS = re.compile(r"^(?:(\d+) procs|threads: (\d+))$", re.MULTILINE)
_AGGREGATES = ("mean", "median", "stddev", "cv")


def _recognises(content: JsonObject) -> bool:
    entries = content.fields.get("entries")
    return isinstance(entries, dict) and (
        "lastUpdate" in content.fields
        or any("benches" in first_of(each) for each in entries.values())
    )


def _read_script(text: str, found: Collector) -> None:
    text = with_plain_newlines(text).rstrip().removesuffix(";")
    prefix = _PREFIX.search(text)
    documents = Documents(text, prefix.end() if prefix else len(text), found)
    for document in documents.each(documents.values, "the data"):
        _read(JsonObject(document, documents), found)


def _read(content: JsonObject, found: Collector) -> None:
    document, documents = content
    for suite, runs in object_at(document, "entries").items():
        for run in documents.each(runs, "a suite's runs"):
            found.line = None  # only the line of the whole history is known
            tool = text_at(run, "tool") or ""
            place = {
                "params": {} if suite == "Benchmark" else {"suite": suite},  # the default name
                "commit": sha_in(object_at(run, "commit").get("id")),
                "date": date_or_note(run.get("date"), found),
            }
            benches = list(documents.each(run.get("benches"), '"benches"'))
            note_left_out(found, (key for key in first_of(benches) if key in ("range", "extra")))
            if tool == "go":
                benches = list(_go_metrics(benches))
            elif tool == "googlecpp":
                benches = list(_without_aggregates(benches, found))
            _add(benches, tool, place, found)


def _add(benches: list[Row], tool: str, place: Row, found: Collector) -> None:
    # A tool's `extra` holds figures of the run, and a custom one may hold what was measured.
    label, label_of = ("extra", _extra) if tool.startswith("custom") else ("threads", _threads)
    variants = defaultdict(set)
    for bench in benches:
        variants[name_at(bench, "name"), text_at(bench, "unit") or ""].add(label_of(bench))
    for bench in benches:
        name, unit = name_at(bench, "name"), text_at(bench, "unit") or ""
        labels = {label: label_of(bench)} if len(variants[name, unit]) > 1 else {}
        value, better = read_value(bench.get("value")), _better(tool, unit, bench)
        found.add(name, unit=unit, value=value, better=better, labels=labels, **place)


def _extra(bench: Row) -> str | None:
    return text_at(bench, "extra")


def _threads(bench: Row) -> str | None:
    match = _THREADS.search(str(bench.get("extra")))
    return match and (match[1] or match[2])


def _better(tool: str, unit: str, bench: Row) -> Better | None:
    if isinstance(flag := bench.get("biggerIsBetter"), bool):
        return "higher" if flag else "lower"
    if tool in ("customBiggerIsBetter", "customSmallerIsBetter"):
        return read_better(tool)
    # The action has one direction for a tool, though JMH and Go report rates as well as times.
    if find_unit(unit[:50]).better:
        return None
    return "higher" if tool in _HIGHER else "lower" if tool in _LOWER else None


def _go_metrics(benches: list[Row]) -> Iterator[Row]:
    """A row for each metric.

    Old versions leave the further metrics of Go's line in the unit. New ones do too, and then
    repeat each metric under the name `Benchmark - unit`.
    """
    names = {name_at(each, "name") for each in benches}
    for bench in benches:
        name = name_at(bench, "name")
        unit, *further = (text_at(bench, "unit") or "").split("\t")
        if f"{name} - {unit}" not in names:
            yield bench | {"name": name.removesuffix(f" - {unit}"), "unit": unit}
            for value, _, other in (each.strip().partition(" ") for each in further):
                yield bench | {"value": value, "unit": other}


def _without_aggregates(benches: list[Row], found: Collector) -> Iterator[Row]:
    """Google Benchmark's repetitions, or else their mean."""
    names = {name_at(each, "name") for each in benches}
    for bench in benches:
        stem, _, suffix = name_at(bench, "name").rpartition("_")
        is_aggregate = suffix in _AGGREGATES and {f"{stem}_mean", f"{stem}_stddev"} <= names
        if not (is_aggregate or suffix in ("BigO", "RMS")):
            yield bench
        elif suffix == "mean" and stem not in names:
            yield bench | {"name": stem}
        else:
            found.note("an aggregate row is not a sample")


JSON_FORMAT = ResultFormat("github-action-benchmark", _recognises, _read)
SCRIPT_FORMAT = ResultFormat(
    "github-action-benchmark", lambda text: bool(_PREFIX.search(text[:10_000])), _read_script
)
