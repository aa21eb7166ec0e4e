"""What Google Benchmark prints to the console, read as the rows of its JSON."""

import re
from decimal import Decimal
from itertools import pairwise

from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import Row
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.readings import Better
from benchmarks.formats.text import shown, with_plain_newlines
from benchmarks.formats.tools.google_benchmark import NAME, ROUNDED, add_rows

_NUMBER = r"(?:-?\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,3})?|-?nan|-?inf)"
_HEADER = re.compile(
    r"^[ \t]*+Benchmark\s++Time(?:\((\w+)\))?\s++CPU(?:\(\w+\))?\s++Iterations(.*)", re.M
)
_TIMES = re.compile(
    rf"(?<=\s)({_NUMBER})(?:\s++(ns|[uµm]?s))?\s++{_NUMBER}(?:\s++(?:ns|[uµm]?s))?\s++(\d+)(?!\S)"
)
_OUTCOME = re.compile(r"\s(ERROR OCCURRED|SKIPPED): '(.*)")
_AGGREGATE = re.compile(rf"_(?:BigO|RMS)\s++{_NUMBER}|\s{_NUMBER} %\s++{_NUMBER} %")
_AMOUNT = rf"({_NUMBER})([kKMGTPEZY]i?|[munpfazy])?"
_COUNTER = re.compile(rf"\s*+([^=,\s][^=,]{{0,99}})={_AMOUNT}(/s|s)?(?!\S)")
_CELL = re.compile(rf"\s*+{_AMOUNT}(/s|s)?(?!\S)")
_OLD_RATE = re.compile(rf"\s*+{_AMOUNT}(B| items)/s(?!\S)")
_POWERS = {prefix: power for power, prefix in enumerate("yzafpnum kMGTPEZY", start=-8)} | {"K": 1}
_LONGEST_LINE = 30_000


class _Run:
    """A Run is what one program printed."""

    def __init__(self, program: str = "") -> None:
        self.program = program
        self.rows: list[tuple[int | None, Row]] = []
        self.better: dict[str, Better] = {}


def _read(text: str, found: Collector) -> None:
    runs, header = [_Run()], None
    for found.line, line in enumerate(with_plain_newlines(text).split("\n"), start=1):
        if len(line) > _LONGEST_LINE:
            raise ValueError(f"a line exceeds {_LONGEST_LINE:,} characters")
        if line.startswith("Running ") and len(line.split()) == 2:
            runs.append(_Run(re.split(r"[ /\\]", line.strip())[-1]))
            header = None
        elif match := _HEADER.match(line):
            header = match
        elif header and _AGGREGATE.search(line):
            found.note("an aggregate row is not a sample")
        elif header and (row := _row(line, header, runs[-1])):
            runs[-1].rows.append((found.line, row))
        elif header and line.lstrip().startswith("BM_"):
            found.note(f"{shown(line.split()[0])} is left out, as its line is not whole")
        elif line.strip("-` \t"):
            found.note("the text around the results is left out")
    has_several = len({run.program for run in runs if run.rows}) > 1
    for run in runs:
        place = {"labels": {"program": run.program}} if has_several else {}
        add_rows(run.rows, place, found, run.better)


def _row(line: str, header: re.Match[str], run: _Run) -> Row | None:
    if outcome := _OUTCOME.search(line):
        name, message = line[: outcome.start()].strip(), outcome[2].rstrip().removesuffix("'")
        if outcome[1] == "SKIPPED":
            return {"name": name, "skipped": True, "skip_message": message}
        return {"name": name, "error_occurred": True, "error_message": message}
    # Only the oldest versions have the unit in the header.
    times = next((each for each in _TIMES.finditer(line) if each[2] or header[1]), None)
    if not times:
        return None
    rest = line[times.end() :]
    is_tabular = header[2].strip() not in ("", "UserCounters...")
    counters = _columns(rest, header, run) if is_tabular else _pairs(rest, run)
    return counters | {
        "name": line[: times.start()].strip(),
        "real_time": float(times[1]),
        "time_unit": times[2] or header[1],
        "cpu_time": None,
        "iterations": times[3],
        **({ROUNDED: True} if float(times[1]) == 0 else {}),
    }


def _pairs(rest: str, run: _Run) -> Row:
    """The counters of `name=1.5k/s name=2`, and the label after them."""
    row, at = {}, 0
    while match := _COUNTER.match(rest, at):
        row[match[1]], at = _counter(match[1], match[2], match[3], match[4], run), match.end()
    return row | _tail(rest[at:])


def _columns(rest: str, header: re.Match[str], run: _Run) -> Row:
    """The counters of --benchmark_counters_tabular, whose names are in the header."""
    cells, at = [], 0
    while match := _CELL.match(rest, at):
        cells.append(match)
        at = match.end()
    names = header[2].split()
    if len(cells) < len(names):  # a name has a space, and the columns are aligned on the right
        ends = [0, *(cell.end() for cell in cells)]
        names = [header[2][start:end].strip() for start, end in pairwise(ends)]
        if " ".join(names).split() != header[2].split():
            raise ValueError("the counters do not fit the header; use --benchmark_format=json")
    pairs = zip(names, cells, strict=False)
    row = {name: _counter(name, cell[1], cell[2], cell[3], run) for name, cell in pairs}
    return row | _tail(rest[at:])


def _tail(rest: str) -> Row:
    """The rates that old versions print without a name, to the base of 1024, and the label."""
    row: Row = {}
    while match := _OLD_RATE.match(rest):
        name = "bytes_per_second" if match[3] == "B" else "items_per_second"
        row[name], rest = _scaled(match[1], match[2], 1024), rest[match.end() :]
    return row | {"label": rest.strip()} if rest.strip() else row


def _counter(name: str, number: str, prefix: str | None, suffix: str | None, run: _Run) -> float:
    if suffix:
        run.better[name] = "higher" if suffix == "/s" else "lower"
    # Bytes are to the base of 1024 even in versions that print G for Gi.
    is_binary = name == "bytes_per_second" or (prefix or "").endswith("i")
    return _scaled(number, prefix, 1024 if is_binary else 1000)


def _scaled(number: str, prefix: str | None, base: int) -> float:
    return float(Decimal(number) * Decimal(base) ** _POWERS[(prefix or " ")[0]])


FORMAT = ResultFormat(NAME, lambda text: bool(_HEADER.search(with_plain_newlines(text))), _read)
