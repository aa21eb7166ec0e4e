"""Bencher Metric Format: each benchmark's measures, and in version 1 also its parameters."""

import re

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import metric_in
from benchmarks.formats.documents import JsonObject, Row, object_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import first_of, note_left_out

# The file has no units. These are the ones of Bencher's built-in measures.
_UNITS = {
    measure: unit
    for unit, measures in {
        "ns": "latency cpu_time profile_time",
        "s": "build_time",
        "ops/s": "throughput",
        "B/s": "bytes_throughput",
        "B": "file_size allocated total_bytes maximum_bytes reads_bytes writes_bytes "
        "at_t_gmax_bytes at_t_end_bytes",
    }.items()
    for measure in measures.split()
}
_ESTIMATES = ("value", "typical", "mean", "median")
_PERCENTILE = re.compile(r"p\d[\d._]{0,8}")
_IGNORED = re.compile(r"(?:[-_]bencher[-_]ignore|BencherIgnore)\Z")


def _recognises(content: JsonObject) -> bool:
    first = next(iter(content.fields.values()), None)
    measure = next(iter(first.values()), None) if isinstance(first, dict) else None
    is_version_0 = isinstance(measure, dict) and "value" in measure and "unit" not in measure
    is_alike = all(type(each) is type(first) for each in content.fields.values())
    return is_alike and (is_version_0 or "measures" in first_of(first))


def _read(content: JsonObject, found: Collector) -> None:
    for key, entry in content.fields.items():
        name = _IGNORED.sub("", key)
        variants = [{"measures": entry}] if isinstance(entry, dict) else entry
        for variant in content.source.each(variants, shown(key)):
            measures = object_at(variant, "measures")
            for measure in measures:
                _add(
                    name,
                    object_at(variant, "parameters"),
                    measure,
                    object_at(measures, measure),
                    found,
                )


def _add(name: str, params: Row, measure: str, values: Row, found: Collector) -> None:
    slug = re.sub(r"[ -]", "_", measure.lower())
    metric, unit = (slug, _UNITS[slug]) if slug in _UNITS else metric_in(measure)
    metrics = {key: f"{key}_{metric}" for key in values if _PERCENTILE.fullmatch(key)}
    if estimate := next((key for key in _ESTIMATES if key in values), None):
        metrics = {estimate: metric} | metrics
    if not metrics:
        raise ValueError(f'{shown(measure)} of {shown(name)} has no "value"')
    note_left_out(found, (key for key in values if key not in metrics))
    for key, each in metrics.items():
        found.add(name, params=params, metric=each, unit=unit, value=read_number(values[key]))


FORMAT = ResultFormat("bencher", _recognises, _read)
