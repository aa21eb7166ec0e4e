"""The metrics JSON of TorchBench's userbenchmarks, whose keys name a test and a metric."""

import re

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import metric_in
from benchmarks.formats.directions import better_by_name
from benchmarks.formats.documents import JsonObject, Row, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import is_number, read_number
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import note_left_out, note_skipped, sha_in
from benchmarks.formats.units import PASS
from benchmarks.formats.values import has_passed, is_skipped

_SETTING = re.compile(r"(?:\A|, )(\w+)=")
_KEYS = [
    re.compile(
        r"test_(?P<test>[a-z]+)\[(?P<model>[^][]+)-(?P<device>[a-z]+)-(?P<mode>\w+)\]_(?P<metric>\w+)"
    ),
    re.compile(r"(?P<model>[\w.]+)-(?P<test>eval|train)(?:-(?P<mode>[a-z]+))?_(?P<metric>\w+)"),
]
_METRICS = {
    spelling: (metric, unit)
    for metric, unit, spellings in [
        ("latency", "ms", "latency latencies"),
        ("throughput", "samples/s", "throughput throughputs"),
        ("cpu_peak_mem", "GiB", "cmem cpu_peak_mem"),
        ("gpu_peak_mem", "GiB", "gmem gpu_peak_mem"),
        ("pt2_compilation_time", "s", "pt2_compilation_time"),
        ("accuracy", PASS, "accuracy"),
        ("no_memory_leak", PASS, "memleak"),
    ]
    for spelling in spellings.split()
}
_LONGEST_KEY = 2000


def _recognises(content: JsonObject) -> bool:
    return {"environ", "metrics"} <= content.fields.keys()


def _read(content: JsonObject, found: Collector) -> None:
    document = content.fields
    environ = object_at(document, "environ")
    note_left_out(found, (key for key in document if key not in ("name", "environ", "metrics")))
    place: Row = {
        "device": text_at(environ, "device"),
        "commit": sha_in(environ.get("pytorch_git_version")),
    }
    suite = {"benchmark": name} if (name := text_at(document, "name")) else {}
    for key, value in object_at(document, "metrics").items():
        name, params, metric, unit = _split(key)
        if measured := _measured(name, metric, unit, value, found):
            found.add(name, params=suite | params, metric=metric, **measured, **place)


def _split(key: str) -> tuple[str, Row, str, str]:
    """The name, the parameters, the metric and the unit that a key stands for."""
    if len(key) > _LONGEST_KEY:
        raise ValueError(f"the key {shown(key)} exceeds {_LONGEST_KEY:,} characters")
    parts = _SETTING.split(key)
    settings = dict(zip(parts[1::2], parts[2::2], strict=True))
    if match := next(filter(None, (each.fullmatch(key) for each in _KEYS)), None):
        settings = match.groupdict()
    if {"model", "metric"} <= settings.keys():
        name, metric = settings.pop("model"), settings.pop("metric")
        params = {key: each for key, each in settings.items() if each not in (None, "None", "[]")}
        return name, params, *_METRICS.get(metric, metric_in(metric))
    # Other userbenchmarks choose their own keys and units.
    last = re.split(r"[\W_]", key)[-1]
    return key, {}, last.lower() if better_by_name(last) else "", metric_in(key)[1]


def _measured(name: str, metric: str, unit: str, value: object, found: Collector) -> Row | None:
    """The arguments of `Collector.add` for a number, a list of them, a check or an error's text."""
    if isinstance(value, dict):
        note_left_out(found, [name])
        return None
    if isinstance(value, list):
        return {"unit": unit, "samples": [read_number(each) for each in value]}
    text = str(value).strip()
    if metric == "no_memory_leak" and text in ("True", "False"):
        return {"unit": PASS, "value": float(text == "False")}
    if has_passed(text) or text in ("False", "fail_accuracy"):
        return {"unit": PASS, "value": float(has_passed(text))}
    if not isinstance(value, str) or (is_number(text) and text not in ("failed", "error")):
        return {"unit": "" if unit == PASS else unit, "value": read_number(value)}
    if text.lower().replace("_", "") == "notimplemented" or (len(text) < 30 and is_skipped(text)):
        note_skipped(found, name, text)
        return None
    return {"unit": unit, "broken": text}


FORMAT = ResultFormat("torchbench", _recognises, _read)
