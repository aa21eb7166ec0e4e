"""Google Benchmark's JSON and CSV: `real_time` and the counters, averaged over repetitions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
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
from benchmarks.formats.numbers import is_number, read_number
from benchmarks.formats.readings import Better
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown
from benchmarks.formats.tools.common import by_position, note_left_out, note_skipped
from benchmarks.formats.units import find_unit, split_unit

NAME = "google-benchmark"
ROUNDED = "time is rounded to 0"  # a key of a row from the console
Rows = Sequence[tuple[int | None, Row]]  # as in the JSON, each with its line

_STATISTICS = {"mean", "median", "stddev", "cv"}
_FIELDS = {
    *("name", "run_name", "run_type", "family_index", "per_family_instance_index", "threads"),
    *("repetitions", "repetition_index", "aggregate_name", "aggregate_unit", "time_unit", "label"),
    *("error_occurred", "error_message", "skipped", "skip_message", "cpu_time", "real_time"),
    *("iterations", ROUNDED),
}
_BYTES = ("max_bytes_used", "total_allocated_bytes", "net_heap_growth")


@dataclass
class _Benchmark:
    line: int | None
    runs: list[Row] = field(default_factory=list)
    means: list[Row] = field(default_factory=list)
    error: str = ""


def _read_json(content: JsonObject, found: Collector) -> None:
    document, documents = content
    context = object_at(document, "context")
    place: Row = {"date": date_or_note(context.get("date"), found)}
    rows = [(found.line, row) for row in documents.each(document["benchmarks"], '"benchmarks"')]
    add_rows(rows, place, found)


def _read_table(table: Table, found: Collector) -> None:
    keys = table.keys
    # A counter keeps its letter case, as it does in the JSON.
    names = {
        at: keys[int(at)] if keys[int(at)] in _FIELDS or "_per_second" in keys[int(at)] else heading
        for at, heading in by_position(table).items()
    }

    def rows() -> Iterator[tuple[int | None, Row]]:
        for cells in table.rows(needed=1 + keys.index("cpu_time")):
            row: Row = {names[at]: cell for at, cell in cells.items()}
            for at, cell in cells.items():
                if names[at] == "real_time" or (names[at] not in _FIELDS and is_number(cell)):
                    row[names[at]] = table.value(cell, at)
            flag = row.pop("error_occurred", "").lower()
            skip = {"skipped": flag == "false", "skip_message": row.get("error_message")}
            yield found.line, row | skip | {"error_occurred": flag == "true"}

    add_rows(list(rows()), {}, found)


def add_rows(
    rows: Rows, place: Row, found: Collector, better: dict[str, Better] | None = None
) -> None:
    """Add the rows of one run of a program. `better` has the directions known for counters."""
    benchmarks = _group(rows, found)
    variants = Counter(name for name, _ in benchmarks)
    for (name, variant), benchmark in benchmarks.items():
        found.line = benchmark.line
        own = place.copy()
        if variants[name] > 1:
            own["labels"] = {**place.get("labels", {}), "variant": variant}
        if benchmark.error:
            found.add(name, unit="s", broken=benchmark.error, **own)
        elif benchmark.runs:
            for figures, samples in _metrics(benchmark.runs, better or {}, found):
                found.add(name, samples=samples, **figures, **own)
        elif benchmark.means:
            found.note("only aggregates are given, so the mean is read, without samples")
            for figures, means in _metrics(benchmark.means, better or {}, found):
                for value in means:
                    found.add(name, value=value, **figures, **own)
        else:
            found.note(f"{shown(name)} is left out: it has neither repetitions nor a mean")


def _group(rows: Rows, found: Collector) -> dict[tuple[str, str], _Benchmark]:
    """The benchmarks by their name, and by what tells apart two of one name."""
    names: Counter[str] = Counter()
    iterations = {}
    for found.line, row in rows:
        names[name := name_at(row, "name")] += 1
        iterations[name] = row.get("iterations")
    benchmarks: dict[tuple[str, str], _Benchmark] = {}
    for found.line, row in rows:
        name, aggregate = _identify(row, names, iterations)
        if row.get("skipped"):
            note_skipped(found, name, row.get("skip_message"))
            continue
        if aggregate:
            found.note("an aggregate row is not a sample")
        if aggregate in ("BigO", "RMS"):  # these describe a family of benchmarks
            continue
        note_left_out(found, (key for key in ("cpu_time", "label") if key in row))
        # A label may hold measured figures, which differ between repetitions.
        label = None if f"{name}_mean" in names else text_at(row, "label")
        variant = label or text_at(row, "family_index") or ""
        benchmark = benchmarks.setdefault((name, variant), _Benchmark(found.line))
        if row.get("error_occurred"):
            benchmark.error = (text_at(row, "error_message") or "").strip() or "an error occurred"
        elif aggregate in ("", "mean"):
            (benchmark.means if aggregate else benchmark.runs).append(row | _seconds(row))
    return benchmarks


def _identify(row: Row, names: Counter[str], iterations: Row) -> tuple[str, str]:
    """The benchmark's name, and the aggregate that this row holds, if any."""
    name = name_at(row, "name")
    stem, _, suffix = name.rpartition("_")
    if row.get("run_type") == "aggregate" or row.get("aggregate_name"):
        return text_at(row, "run_name") or stem, text_at(row, "aggregate_name") or suffix or name
    if "run_type" in row:
        return name, ""
    # Elsewhere only a suffix marks an aggregate, and a benchmark's own name may have it too.
    is_summed_up = f"{stem}_mean" in names and f"{stem}_stddev" in names
    if suffix in _STATISTICS:
        is_aggregate = names[stem] > 1 or is_summed_up
    elif suffix in ("BigO", "RMS"):
        is_aggregate = "big_o" in row or "rms" in row or not row.get("iterations")
    else:  # a statistic that the program defines
        is_alone = names[name] == 1 and f"{name}_mean" not in names
        is_aggregate = is_summed_up and is_alone and iterations[name] == iterations[f"{stem}_mean"]
    return (stem, suffix) if is_aggregate and suffix else (name, "")


def _seconds(row: Row) -> Row:
    spelling = text_at(row, "time_unit") or "ns"  # the oldest versions knew no other
    unit = find_unit(spelling[:50])
    if unit.symbol != "s":
        raise ValueError(f"{shown(spelling)} is not a unit of time")
    time = read_number(row.get("real_time"))
    return {"real_time": None if time is None else unit.convert(time)}


def _metrics(
    rows: list[Row], better: dict[str, Better], found: Collector
) -> Iterator[tuple[Row, list[float | None]]]:
    """The time and each counter: its arguments for `Collector.add`, and its numbers."""
    if any(ROUNDED in row for row in rows):
        found.note("a time that is rounded to 0 is left out; use --benchmark_format=json")
    else:
        yield {"unit": "s"}, [row["real_time"] for row in rows]
    counters = defaultdict(list)
    for row in rows:
        for key in (key for key in row if key not in _FIELDS):
            if type(row[key]) in (int, float) and not row[key] < 0:
                counters[key].append(read_number(row[key]))
            else:
                found.note(f"the counter {shown(key)} is left out: it is negative or no number")
    stems = Counter(["time", *(split_unit(key)[0].lower() for key in counters)])
    for key, numbers in counters.items():
        stem, unit = (key, "B") if key in _BYTES else split_unit(key)
        if unit in ("1/s", "B/s") and not any(numbers):  # as where a size of 0 is processed
            note_left_out(found, [f"{key} = 0"])
            continue
        metric = stem if stems[stem.lower()] < 2 else f"{key}_counter" if key == "time" else key
        yield {"metric": metric, "unit": unit, "better": None if unit else better.get(key)}, numbers


JSON_FORMAT = ResultFormat(NAME, lists_benchmarks("context", "real_time"), _read_json)
TABLE_FORMAT = ResultFormat(
    NAME, lambda table: table.has("name", "iterations", "real_time", "cpu_time"), _read_table
)
