"""A result file of airspeed velocity, in format 1 or 2, with the benchmarks.json above it."""

import json
import math
import re
from functools import lru_cache
from itertools import product
from typing import Any

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import JsonObject, Row, list_at, object_at, text_at
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import as_list, note_skipped, sha_in

_KIND = re.compile(r"(timeraw|time|peakmem|mem|track)_?(.*)", re.IGNORECASE | re.DOTALL)
_UNITS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def _recognises(content: JsonObject) -> bool:
    return "commit_hash" in content.fields and isinstance(content.fields.get("results"), dict)


def _read(content: JsonObject, found: Collector) -> None:
    document = content.fields
    if (version := document.get("version", 1)) not in (1, 2):
        raise ValueError(f"this release reads asv's formats 1 and 2, not {shown(version)}")
    described = _benchmarks(found.beside("../benchmarks.json") or "{}")
    place = {
        "params": _environment(document) | object_at(document, "env_vars"),
        "device": text_at(object_at(document, "params"), "machine"),
        "commit": sha_in(document["commit_hash"]),
        "date": date_or_note(document.get("date"), found),
    }
    columns = [str(each) for each in list_at(document, "result_columns")]
    found.note("asv's statistics, durations and profiles are left out")
    for name, entry in document["results"].items():
        about = object_at(described, name)
        if columns:
            entry = dict(zip(columns, as_list(entry, shown(name)), strict=False))
        elif not isinstance(entry, dict):
            entry = {"result": entry, "params": about.get("params") if type(entry) is list else []}
        code = entry.get("version") or object_at(document, "benchmark_version").get(name)
        # A benchmark whose code was edited starts a segment, so that the edit raises no alert.
        own = place | {"segment": str(code or "")[:12]}
        _add(name, entry, own | _metric(name, about, found), found)


def _environment(document: Row) -> Row:
    """The environment's name as a parameter. Old files have only what it is made of."""
    python, needs = text_at(document, "python"), sorted(object_at(document, "requirements").items())
    spelled = python and "-".join([f"py{python}", *(f"{name}{pin or ''}" for name, pin in needs)])
    return {"env": name} if (name := text_at(document, "env_name") or spelled) else {}


@lru_cache(maxsize=1)
def _benchmarks(text: str) -> Row:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ValueError("the benchmarks.json of its folder is not a JSON object")
    return document


def _metric(name: str, about: Row, found: Collector) -> Row:
    kind = _KIND.fullmatch(name.rpartition(".")[2])
    unit = text_at(about, "unit") or (kind and _UNITS.get(kind[1].lower()))
    if not unit:
        found.note("only benchmarks.json has a tracked value's unit; send the whole results folder")
    if unit and unit != "unit":  # which is what asv calls none
        return {"unit": unit}
    return {"unit": "", "metric": (kind and kind[2]) or "value"}


def _add(name: str, entry: Row, shared: Row, found: Collector) -> None:
    axes = [as_list(each, '"params"') for each in list_at(entry, "params")]
    count = 1
    for axis in axes:
        if (count := count * len(axis)) > limits.MOST_RESULTS:
            raise limits.TooLarge(limits.TOO_MANY_RESULTS)
    values, samples = entry.get("result"), entry.get("samples")
    if not isinstance(values, list):  # a benchmark without parameters, or one that failed whole
        values, samples = [values] * (count if values is None else 1), [samples] * count
    if len(values) != count:
        raise ValueError(f"{shown(name)} has {len(values):,} results for {count:,} combinations")
    if not (isinstance(samples, list) and len(samples) == count):
        samples = [None] * count
    for setting, result, own in zip(product(*map(_spell, axes)), values, samples, strict=True):
        # Named as asv does, since the parameters' names are not in a result file.
        case = f"{name}({', '.join(setting)})" if setting else name
        value = read_number(result)
        if value is not None and math.isnan(value):
            note_skipped(found, name)
            continue
        numbers = [read_number(each) for each in as_list(own or [], '"samples"')]
        cause = "the benchmark failed" * (value is None)
        found.add(case, value=value, samples=numbers, broken=cause, **shared)


def _spell(axis: list[Any]) -> list[str]:
    """An axis's values without memory addresses. Those that then look alike are numbered."""
    texts = [_ADDRESS.sub("", str(each)) for each in axis]
    is_distinct = len(set(texts)) == len(texts)
    return texts if is_distinct else [f"{text} ({at})" for at, text in enumerate(texts)]


FORMAT = ResultFormat("asv", _recognises, _read)
