"""hyperfine's JSON, CSV and Markdown exports: a command's mean time."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from benchmarks.formats.case_ids import normal_parameter
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JsonObject, Row, list_at, name_at, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown
from benchmarks.formats.tools.added_columns import AddedColumns
from benchmarks.formats.tools.common import first_of, note_left_out

_READ = {"command", "name", "parameters", "mean", "times", "exit_codes", "memory_usage_byte"} | {
    "measurements",
    "summary",
}
# Version 2 has a set of statistics for each metric.
_METRICS = {"time_wall_clock": ("time", "s"), "memory_peak_resident": ("memory", "B")}
_STATISTIC = re.compile(
    r"(?:\w+_)?(?:stddev|median|min|max)|user|system|time_(?:cpu|user|system).*"
)
_MEAN = re.compile(r"mean(?:_wall_time)?_\[(\w{1,3})\]")
_UNUSED = re.compile(r"(.*) \(([\w-]+ = [^()]*)\)", re.DOTALL)
_PREFIX = "parameter_"
_LONGEST = 2000


class _Command(NamedTuple):
    command: str
    parameters: Row
    row: Row
    line: int | None


def _recognises(content: JsonObject) -> bool:
    first = first_of(content.fields.get("results"))
    return "command" in first and bool(first.keys() & {"mean", "times", "summary", "measurements"})


def _read_json(content: JsonObject, found: Collector) -> None:
    runs = []
    for row in content.source.each(content.fields["results"], '"results"'):
        given = {key: _bare(each) for key, each in object_at(row, "parameters").items()}
        runs.append(
            _Command(text_at(row, "name") or name_at(row, "command"), given, row, found.line)
        )
    for (command, _, row, found.line), params in zip(runs, _telling(runs), strict=True):
        note_left_out(found, (key for key in row if key not in _READ))
        rounds = list(content.source.each(list_at(row, "measurements"), '"measurements"'))
        codes = [*list_at(row, "exit_codes"), *(each.get("exit_code", 0) for each in rounds)]
        cause = next((f"the exit code is {shown(code)}" for code in codes if code != 0), "")
        is_new = "summary" in row or "measurements" in row
        for figures in _new_figures(row, rounds, found) if is_new else _old_figures(row):
            found.add(command, params=params, broken=cause, **figures)


def _bare(value: object) -> object:
    return value.get("value") if isinstance(value, dict) else value


def _old_figures(row: Row) -> Iterator[Row]:
    times = [read_number(each) for each in list_at(row, "times")]
    yield {"unit": "s", "value": read_number(row.get("mean")), "samples": times}
    if any(sizes := [read_number(each) for each in list_at(row, "memory_usage_byte")]):
        yield {"unit": "B", "samples": sizes}


def _new_figures(row: Row, rounds: list[Row], found: Collector) -> Iterator[Row]:
    summary, first = object_at(row, "summary"), first_of(rounds)
    keys = [key for key in first | summary if key != "exit_code"]
    note_left_out(found, filter(_STATISTIC.fullmatch, keys))
    for key in filterfalse(_STATISTIC.fullmatch, keys):
        about, (metric, unit) = object_at(first, key) | object_at(summary, key), _metric(key)
        yield {
            "metric": metric,
            "unit": text_at(about, "unit") or unit,
            "value": read_number(about.get("mean")),
            "samples": [read_number(_bare(each[key])) for each in rounds if key in each],
        }


def _metric(key: str) -> tuple[str, str]:
    return _METRICS.get(key, (key, ""))


def _read_csv(table: Table, found: Collector) -> None:
    headings = zip(table.keys, table.headings, strict=True)
    names = {key: each[len(_PREFIX) :] for key, each in headings if key.startswith(_PREFIX)}
    left_out = [key for key in table.keys if key not in names and _STATISTIC.fullmatch(key)]
    units = {
        key: key.removesuffix("mean") + "unit"
        for key in table.keys
        if key.rpartition("_")[2] == "mean" and key not in left_out
    }
    added = AddedColumns(table, {"command", *units, *units.values(), *left_out, *names}, found)
    note_left_out(found, left_out)
    runs = []
    for cells in table.rows(needed=len(table.keys)):
        given = {name: table.parameter(cells[key]) for key, name in names.items() if key in cells}
        runs.append(_Command(name_at(cells, "command"), given, cells, found.line))
    for (command, _, cells, found.line), params in zip(runs, _telling(runs), strict=True):
        place = added.place(cells, params, {})
        for key, unit_key in units.items():
            metric, unit = ("time", "s") if key == "mean" else _metric(key.removesuffix("_mean"))
            value = table.value(cells.get(key, ""), key)
            found.add(command, metric=metric, unit=cells.get(unit_key, unit), value=value, **place)
        added.add_metrics(command, cells, place)


def _read_markdown(table: Table, found: Collector) -> None:
    key, unit = next((each[0], each[1]) for each in map(_MEAN.fullmatch, table.keys) if each)
    found.line = table.line
    note_left_out(found, (each for each in table.keys if each not in ("command", key)))
    for cells in table.rows(needed=len(table.keys)):
        command, params = name_at(cells, "command").removeprefix("`").removesuffix("`"), {}
        if len(command) < _LONGEST and (unused := _UNUSED.fullmatch(command)):
            command, params = unused[1], dict(re.findall(r"([\w-]+) = ([^,]*)", unused[2]))
        if (value := table.value(cells.get(key, "").partition("±")[0].strip(" *"), key)) == 0:
            found.note(f"{shown(command)} is left out, as its time is rounded to 0; export JSON")
        else:
            found.add(command, params=params, unit=unit, value=value)


def _is_csv(table: Table) -> bool:
    return table.has("command", "mean", "user") or table.has("command", "time_wall_clock_mean")


def _is_markdown(table: Table) -> bool:
    return table.has("command") and any(map(_MEAN.fullmatch, table.keys))


def _telling(runs: list[_Command]) -> list[Row]:
    """Each run's parameters but those that its command shows, since Markdown lacks these."""
    values = defaultdict(set)
    for run in runs:
        for key, value in run.parameters.items():
            values[run.command, key].add(str(value))
    return [
        {
            key: value
            for key, value in run.parameters.items()
            if len(values[run.command, key]) > 1 or not _shows(run.command, value)
        }
        for run in runs
    ]


def _shows(command: str, value: object) -> bool:
    spellings = {str(value)[:_LONGEST], str(normal_parameter(value))[:_LONGEST]}
    return any(
        each in command and re.search(rf"(?<!\d){re.escape(each)}(?!\d)", command)
        for each in spellings
    )


JSON_FORMAT = ResultFormat("hyperfine", _recognises, _read_json)
CSV_FORMAT = ResultFormat("hyperfine", _is_csv, _read_csv)
MARKDOWN_FORMAT = ResultFormat("hyperfine", _is_markdown, _read_markdown)
