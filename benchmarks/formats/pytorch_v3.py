"""Records of PyTorch's benchmark database, version 3: the mean of `benchmark_values`."""

import re

from benchmarks.formats.collector import Collector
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
from benchmarks.formats.numbers import read_number
from benchmarks.formats.text import shown
from benchmarks.formats.units import find_unit

_BRACKETED_UNIT = re.compile(r"(.+?)[ _]?[(\[]([^()\[\]]{1,20})[)\]]")
_SUFFIXED_UNIT = re.compile(r"(.+)_(ns|us|ms|s|secs?|seconds|bytes|[kmg]i?b)", re.IGNORECASE)
_RATE = re.compile(r"(?:per_s|per_sec|per_second|/s|tok_s|tokens_s)\Z", re.IGNORECASE)
# These describe one run, and would start a new series each time.
_PASSING = re.compile(
    r"description|failure|(?:\A|_)(?:id|url|sha|commit|date|timestamp|version)\Z", re.IGNORECASE
)
_LONGEST_PARAMETER = 100


def _recognises(content: JsonObject) -> bool:
    return isinstance(content.fields.get("metric"), dict)


def _read(content: JsonObject, found: Collector) -> None:
    record = content.fields
    benchmark, model, metric = (object_at(record, key) for key in ("benchmark", "model", "metric"))
    params = _params(benchmark, model, metric, found)
    if inputs := object_at(record, "inputs"):
        params["inputs"] = inputs
    metric_name, unit = _split_unit(name_at(metric, "name"))
    unit = str(params.pop("unit", unit))
    # Beside a runner's name, "cpu" or "cuda" still tells two results apart.
    device = _runner(record) or str(params.pop("device", ""))
    found.add(
        text_at(model, "name") or name_at(benchmark, "name"),
        params=params,
        metric=metric_name,
        unit=unit,
        samples=[read_number(each) for each in list_at(metric, "benchmark_values")],
        device=device,
        commit=text_at(record, "head_sha"),
        date=date_or_note(record.get("timestamp") or None, found),
    )


def _params(benchmark: Row, model: Row, metric: Row, found: Collector) -> Row:
    params = {
        "benchmark": text_at(benchmark, "name"),
        "mode": text_at(benchmark, "mode"),
        "dtype": text_at(benchmark, "dtype"),
        "backend": text_at(model, "backend"),
    }
    for part in (benchmark, model, metric):
        for key, value in object_at(part, "extra_info").items():
            if _PASSING.search(key) or len(str(value)) > _LONGEST_PARAMETER:
                found.note(f"{shown(key)} of extra_info is left out")
            else:
                params[key] = value
    return {
        key: value.strip() if isinstance(value, str) else value
        for key, value in params.items()
        if value not in (None, "")
    }


def _split_unit(name: str) -> tuple[str, str]:
    """A metric's name and unit. The format has no unit field, so by custom it ends the name."""
    if len(name) > 200:
        return name, ""
    if (match := _BRACKETED_UNIT.fullmatch(name)) and find_unit(match[2]).known:
        return match[1], match[2]
    if _RATE.search(name):
        return name, "B/s" if name.lower().startswith("bytes_per") else "1/s"
    match = _SUFFIXED_UNIT.fullmatch(name)
    if match and not match[1].lower().endswith("_per"):
        if rate := _SUFFIXED_UNIT.fullmatch(match[1]):  # bandwidth_gb_s
            return rate[1], f"{rate[2]}/{match[2]}"
        return match[1], match[2]
    return name, ""


def _runner(record: Row) -> str | None:
    runners = list_at(record, "runners")
    if not runners or not isinstance(runners[0], dict):
        return None
    # In CI the name is that of a machine which lives for one job, so the hardware comes first.
    keys = ["gpu_info", "type"] if runners[0].get("cpu_info") else ["gpu_info", "name", "type"]
    return next(filter(None, (text_at(runners[0], key) for key in keys)), None)


FORMAT = ResultFormat("pytorch-v3", _recognises, _read)
