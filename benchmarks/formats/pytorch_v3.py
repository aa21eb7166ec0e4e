"""Records of PyTorch's benchmark database, version 3: the mean of `benchmark_values`."""

import re
from collections.abc import Iterator

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import ColumnRole, role_of
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import (
    JsonObject,
    Row,
    list_at,
    name_at,
    object_at,
    text_at,
)
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.text import shown
from benchmarks.formats.units import PASS, find_unit, split_unit
from benchmarks.formats.values import is_check, is_value, read_value

_VALUES = "benchmark_values"
_ARGUMENTS = ("args", "arguments", "config", "params", "parameters")
_ADDRESS = re.compile(r"host|endpoint|request_id_prefix|metadata")
_SHAPE = re.compile(r"shape|size|dim|dtype|input(?!_len)")
_EMPTY: tuple[object, ...] = (None, "", [], {})


def _recognises(content: JsonObject) -> bool:
    return isinstance(content.fields.get("metric"), dict)


def _read(content: JsonObject, found: Collector) -> None:
    record = content.fields
    benchmark, model, metric = (object_at(record, key) for key in ("benchmark", "model", "metric"))
    params, labels = _params(benchmark, model, metric, found)
    if inputs := object_at(record, "inputs"):
        params["inputs"] = inputs
    metric_name, unit = split_unit(name_at(metric, "name"))
    unit = str(params.pop("unit", unit))
    # Beside a runner's name, "cpu" or "cuda" still tells two results apart.
    device = _runner(record) or str(params.pop("device", ""))
    # The database holds only numbers, so words such as "pass" stand in extra_info.
    values = list_at(metric, _VALUES) or list_at(object_at(metric, "extra_info"), _VALUES)
    cause = next((each for each in values if isinstance(each, str) and not is_value(each)), "")
    found.add(
        text_at(model, "name") or name_at(benchmark, "name"),
        params=params,
        labels=labels,
        metric=metric_name,
        unit=PASS if cause and is_check(cause, find_unit(unit[:50]), metric_name) else unit,
        samples=[] if cause else [read_value(each) for each in values],
        broken=cause,
        device=device,
        commit=text_at(record, "head_sha"),
        date=date_or_note(record.get("timestamp") or None, found),
    )


def _params(benchmark: Row, model: Row, metric: Row, found: Collector) -> tuple[Row, Row]:
    """The parameters, and the labels that may tell two results apart."""
    params: Row = {key: text_at(benchmark, key) for key in ("mode", "dtype")}
    params |= {"benchmark": text_at(benchmark, "name"), "backend": text_at(model, "backend")}
    labels: Row = {}
    for part in (benchmark, model, metric):
        for key, value, role in _entries(object_at(part, "extra_info"), of_metric=part is metric):
            if role is ColumnRole.PARAMETER:
                params[key if params.get(key) in (None, value) else f"{key}_"] = value
            elif role is ColumnRole.LABEL:
                labels[key] = value
            elif key != _VALUES:
                found.note(f"{shown(key)} of extra_info is left out, as it is no parameter")
    return {key: value for key, value in params.items() if value not in _EMPTY}, labels


def _entries(info: Row, *, of_metric: bool) -> Iterator[tuple[str, object, ColumnRole]]:
    """Each entry with its role. A metric's own entries are mostly what was measured with it."""
    for key, value in info.items():
        if key in _ARGUMENTS and isinstance(value, dict):
            for name, each in value.items():
                is_chosen = role_of(name, []) is not ColumnRole.RUN and not _ADDRESS.fullmatch(name)
                yield name, each, ColumnRole.PARAMETER if is_chosen else ColumnRole.RUN
        elif value in _EMPTY:
            continue
        elif isinstance(value, dict | list):
            is_measured = _holds_fractions(value) or (of_metric and not _SHAPE.search(key))
            yield key, value, ColumnRole.METRIC if is_measured else ColumnRole.PARAMETER
        elif (role := role_of(key, [value], beside_a_value=not of_metric)) is ColumnRole.UNSURE:
            yield key, value, ColumnRole.LABEL if of_metric else ColumnRole.PARAMETER
        else:
            yield key, value, ColumnRole.PARAMETER if key in ("unit", "device") else role


def _holds_fractions(value: object) -> bool:
    """Whether there is a number in it with more digits than a person would choose."""
    return bool(re.search(r"\d\.0*[1-9]\d{3}", str(value)[:2000]))


def _runner(record: Row) -> str | None:
    runners = list_at(record, "runners")
    if not runners or not isinstance(runners[0], dict):
        return None
    # In CI the name is that of a machine which lives for one job, so the hardware comes first.
    keys = ["gpu_info", "type"] if runners[0].get("cpu_info") else ["gpu_info", "name", "type"]
    return next(filter(None, (text_at(runners[0], key) for key in keys)), None)


FORMAT = ResultFormat("pytorch-v3", _recognises, _read)
