"""nvbench's JSON, old and new, and its CSV: the summaries of each state of a benchmark."""

import re
from collections.abc import Iterator

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import key_of
from benchmarks.formats.documents import JsonObject, Row, list_at, name_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import is_number, read_number
from benchmarks.formats.tables import Cells, Table
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import by_position, first_of, note_left_out, note_skipped
from benchmarks.formats.values import Value

_METRICS = {
    spelling: (metric, unit)
    for metric, unit, spellings in [
        ("time", "s", "gpu_time cold_gpu nv/cold/time/gpu/mean"),
        ("cpu_time", "s", "cpu_time cold_cpu nv/cold/time/cpu/mean nv/cpu_only/time/cpu/mean"),
        ("batch_time", "s", "batch_gpu nv/batch/time/gpu/mean"),
        ("throughput", "1/s", "elem/s item_rate nv/cold/bw/item_rate"),
        ("bandwidth", "B/s", "globalmem_bw globalmemuse nv/cold/bw/global/bytes_per_second"),
        ("bandwidth_utilization", "%", "bwutil bwpeak nv/cold/bw/global/utilization"),
    ]
    for spelling in spellings.split()
}
_HINTS = {"duration": "s", "item_rate": "1/s", "bytes": "B", "byte_rate": "B/s", "percentage": "%"}
_SUFFIXES = {"sec": "s", "elem/sec": "1/s", "bytes": "B", "bytes/sec": "B/s", "%": "%", "hz": "Hz"}
_SUFFIXED = re.compile(rf"(.+) \(({'|'.join(_SUFFIXES)})\)", re.IGNORECASE)
_STATISTIC = re.compile(r"samples|batch|noise|(?:min|max|median)_[cg]pu_time|clock_\w+|walltime")


def _recognises(content: JsonObject) -> bool:
    return "states" in first_of(content.fields.get("benchmarks"))


def _read_json(content: JsonObject, found: Collector) -> None:
    document, documents = content
    devices = {
        text_at(each, "id"): text_at(each, "name")
        for each in documents.each(list_at(document, "devices"), '"devices"')
    }
    for benchmark in documents.each(document["benchmarks"], '"benchmarks"'):
        name = name_at(benchmark, "name")
        for _, state in _named(benchmark, "states"):
            axes = {key: text_at(each, "value") for key, each in _named(state, "axis_values")}
            place = _place(axes, text_at(state, "device"), devices)
            reason = text_at(state, "skip_reason") or ""
            if reason.startswith("Unexpected error"):  # how nvbench reports an exception
                found.add(name, unit="s", broken=reason, **place)
            elif state.get("is_skipped"):
                note_skipped(found, name, reason)
            else:
                _add_summaries(name, state, place, found)


def _named(row: Row, key: str) -> Iterator[tuple[str, Row]]:
    """Objects with their names. Old versions key them by name, and new ones list them."""
    items = row.get(key) or []
    if not isinstance(items, list | dict):
        raise ValueError(f'"{key}" must be a list, not {shown(items)}')
    for name, each in items.items() if isinstance(items, dict) else (("", one) for one in items):
        if not isinstance(each, dict):
            raise ValueError(f'"{key}" must hold objects, and one is {shown(each)}')
        yield name or text_at(each, "name") or "", each


def _add_summaries(name: str, state: Row, place: Row, found: Collector) -> None:
    left_out = []
    for title, summary in _named(state, "summaries"):
        tag = text_at(summary, "tag") or ""
        holder = next((key for key in ("data", "values") if key in summary), None)
        if holder or not tag:
            entries = _named(summary, holder) if holder else _named({"summary": summary}, "summary")
            summary = summary | {key: each.get("value") for key, each in entries}
        title = text_at(summary, "short_name") or title or tag
        hint, value = text_at(summary, "hint") or "", summary.get("value")
        metric = _METRICS.get(tag)
        if not (metric or summary.get("hide") or hint == "sample_size"):
            metric = _METRICS.get(key_of(title))
            if not (metric or tag.startswith("nv/") or _STATISTIC.fullmatch(key_of(title))):
                is_measured = value is not None and is_number(str(value))
                metric = (key_of(title), _HINTS.get(hint, "")) if is_measured else None
        if metric:
            _add(name, metric, read_number(value), place, found)
        else:
            left_out.append(title)
    note_left_out(found, left_out)


def _read_table(table: Table, found: Collector) -> None:
    at = {key: str(place) for place, key in reversed(list(enumerate(table.keys)))}
    if table.keys[:3] != ["benchmark", "device", "device_name"]:
        found.line = table.line
        raise ValueError("only nvbench's own order of columns tells axes from results; use --json")
    headings = by_position(table)
    rows = [(cells, found.line) for cells in table.rows(needed=len(headings))]
    found.line = table.line
    axes, metrics = _columns(headings, at, [cells for cells, _ in rows], found)
    devices = {cells.get(at["device"]): cells.get(at["device_name"]) for cells, _ in rows}
    for cells, found.line in rows:
        name = name_at({"Benchmark": cells.get(at["benchmark"])}, "Benchmark")
        if cells.get(at["skipped"], "").lower() == "yes":
            note_skipped(found, name)
            continue
        params = {headings[key]: table.parameter(cells[key]) for key in axes if key in cells}
        place = _place(params, cells.get(at["device"]), devices)
        for key, metric in metrics.items():
            if key in cells:
                _add(name, metric, table.value(cells[key], key), place, found)


def _columns(
    headings: dict[str, str], at: dict[str, str], rows: list[Cells], found: Collector
) -> tuple[list[str], dict[str, tuple[str, str]]]:
    """The keys of the axes, and the metrics by key.

    Columns come in the order of their first use: the first benchmark's axes, Skipped, its
    summaries, and then whatever later benchmarks add.
    """
    first = [each for each in rows if each.get(at["benchmark"]) == rows[0].get(at["benchmark"])]
    of_first = {key for cells in first for key in cells}
    own = {at[key] for key in ("benchmark", "device", "device_name", "skipped")}
    axes, metrics, left_out = [], {}, []
    for key, heading in headings.items():
        if key in own or heading.lower().endswith(" (pow2)"):  # the next column has the number
            continue
        match = _SUFFIXED.fullmatch(heading[:300])
        title, unit = (
            (key_of(match[1]), _SUFFIXES[match[2].lower()]) if match else (key_of(heading), "")
        )
        is_known = title in _METRICS or title in ("samples", "noise")
        if int(key) < int(at["skipped"]) or not (unit or is_known or key in of_first):
            axes.append(key)
        elif title in _METRICS:
            metrics[key] = _METRICS[title]
        elif _STATISTIC.fullmatch(title) or int(key) < int(at.get("samples", 0)):
            left_out.append(heading)  # before the samples stand the sizes of the input
        elif all(is_number(cells.get(key, "")) for cells in rows):
            metrics[key] = (title, unit)
        else:
            left_out.append(heading)
    note_left_out(found, left_out)
    return axes, metrics


def _place(axes: Row, device: str | None, devices: dict[str | None, str | None]) -> Row:
    """A state's parameters and device. Only its number tells a card from another of its model."""
    name = devices.get(device)
    return {
        "params": axes,
        "device": name,
        "labels": {"device_id": device} if len(devices) > 1 else {},
    }


def _add(name: str, metric: tuple[str, str], value: Value, place: Row, found: Collector) -> None:
    if metric[1] == "%" and isinstance(value, float):
        value *= 100  # nvbench writes a fraction
    found.add(name, metric=metric[0], unit=metric[1], value=value, **place)


JSON_FORMAT = ResultFormat("nvbench", _recognises, _read_json)
TABLE_FORMAT = ResultFormat(
    "nvbench", lambda table: table.has("benchmark", "device", "device_name", "skipped"), _read_table
)
