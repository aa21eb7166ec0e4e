"""Google Benchmark's JSON: a benchmark's `real_time`, averaged over its repetitions."""

from collections import Counter
from dataclasses import dataclass, field

from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import date_or_note
from benchmarks.formats.documents import (
    JsonObject,
    Row,
    lists_benchmarks,
    name_at,
    object_at,
    text_at,
)
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.numbers import read_number
from benchmarks.formats.text import shown
from benchmarks.formats.units import find_unit

_STATISTICS = {"mean", "median", "stddev", "cv"}


@dataclass
class _Benchmark:
    line: int | None
    seconds: list[float | None] = field(default_factory=list)
    means: list[float | None] = field(default_factory=list)
    error: str = ""


def _read(content: JsonObject, found: Collector) -> None:
    document, documents = content
    date = date_or_note(object_at(document, "context").get("date"), found)
    rows = document["benchmarks"]
    names = Counter(name_at(row, "name") for row in documents.each(rows, '"benchmarks"'))
    benchmarks: dict[str, _Benchmark] = {}
    for row in documents.each(rows, '"benchmarks"'):
        name, aggregate = _identify(row, names)
        if row.get("skipped"):
            found.note(f"{shown(name)} was skipped: {shown(row.get('skip_message', ''))}")
            continue
        if aggregate:
            found.note("an aggregate row is not a sample")
        if aggregate in ("BigO", "RMS"):  # these describe a family of benchmarks
            continue
        benchmark = benchmarks.setdefault(name, _Benchmark(found.line))
        if row.get("error_occurred"):
            benchmark.error = (text_at(row, "error_message") or "").strip() or "an error occurred"
        elif aggregate in ("", "mean"):
            (benchmark.means if aggregate else benchmark.seconds).append(_seconds(row))
        if "bytes_per_second" in row or "items_per_second" in row:
            found.note("counters are left out; real_time is read")
    for name, benchmark in benchmarks.items():
        found.line = benchmark.line
        if benchmark.seconds or benchmark.error:
            found.add(name, unit="s", samples=benchmark.seconds, broken=benchmark.error, date=date)
        elif benchmark.means:
            found.note("only aggregates are given, so the mean is read, without samples")
            for value in benchmark.means:
                found.add(name, unit="s", value=value, date=date)
        else:
            found.note(f"{shown(name)} is left out: it has neither repetitions nor a mean")


def _identify(row: Row, names: Counter[str]) -> tuple[str, str]:
    """The benchmark's name, and the aggregate that this row holds, if any."""
    name = name_at(row, "name")
    stem, _, suffix = name.rpartition("_")
    if row.get("run_type") == "aggregate" or row.get("aggregate_name"):
        return text_at(row, "run_name") or stem, text_at(row, "aggregate_name") or suffix or name
    if "run_type" in row:
        return name, ""
    # Old versions mark aggregates only by a suffix, which a benchmark's own name may have too.
    repeated = names[stem] > 1 or (f"{stem}_mean" in names and f"{stem}_stddev" in names)
    fitted = suffix in ("BigO", "RMS") and ("big_o" in row or "rms" in row)
    return (stem, suffix) if fitted or (suffix in _STATISTICS and repeated) else (name, "")


def _seconds(row: Row) -> float | None:
    spelling = text_at(row, "time_unit") or "ns"  # the oldest versions knew no other
    unit = find_unit(spelling[:50])
    if unit.symbol != "s":
        raise ValueError(f"{shown(spelling)} is not a unit of time")
    time = read_number(row.get("real_time"))
    return None if time is None else unit.convert(time)


FORMAT = ResultFormat("google-benchmark", lists_benchmarks("context", "real_time"), _read)
