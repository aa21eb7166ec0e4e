"""Says what a file that cannot be read looks like, and what to do about it."""

import re

from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JsonObject
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.tables import Table
from benchmarks.formats.text import shown

_WHAT_TO_DO = "docs/formats.md lists what is read, and any table of names and metrics will do"
_CONVERT = "write its results as CSV with the columns name, value and unit"
_CONVERT_OR_ACTION = f"{_CONVERT}, or send the data.js that github-action-benchmark makes of them"
_TRACE = "a profiler's trace, which holds events and no results; send the benchmark's own output"
_COMPILATION = "TorchInductor's compilation metrics; send the performance or accuracy CSV beside it"
_EXPORT = (
    "one of Paceline's exports that hold no history; import it on the server with "
    "`paceline project import NAME FILE`, or upload the export `results`"
)
_LOOKS = [
    (r"\Adev,name,batch_size,.*OutputGraph", _COMPILATION),
    (
        r'\A\{\s*+"format":\s*+\d+,\s*+"(?:pulls|runs|cases|launches|alerts|uploads)"'
        r'|\A"?(?:url"?[,;\t]"?(?:id|key)|run"?[,;\t]"?(?:case|worker))"?[,;\t]',
        _EXPORT,
    ),
    (
        r"\Aversion https://git-lfs\.",
        "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    ),
    (
        r"\A<(?i:!doctype html|html)",
        "a web page; send the data behind it: the raw file, data.js or asv's results folder",
    ),
    (r"\A<(?:\?xml|testsuite|Catch)", f"an XML report; {_CONVERT}"),
    (
        r"\A%PDF-|\ASQLite format 3",
        "a PDF or a database; export the results as CSV",
    ),
    (
        r"^Benchmark\S++\s++\d++\s++[\d.]++ ns/op",
        f"the output of Go's benchmarks; {_CONVERT_OR_ACTION}",
    ),
    (
        r'"jmhVersion"|"primaryMetric"|^# JMH version|^"?Benchmark"?[ ,]++(?:\(\w+\) ++)*+"?Mode\b',
        f"JMH's results; {_CONVERT_OR_ACTION}",
    ),
    (
        r'\btime: ++\[[\d.]++ \S?s |"point_estimate"|"reason": ?"benchmark-complete"'
        r"|\.\.\. bench: ",
        f"the results of Criterion or `cargo bench`; {_CONVERT_OR_ACTION}",
    ),
    (
        r'"HostEnvironmentInfo"|^BenchmarkDotNet[ =]v',
        f"BenchmarkDotNet's results; {_CONVERT_OR_ACTION}",
    ),
    (
        r'\A\{\s*+"benchmarks":\s*+\[\s*+\{\s*+"(?:metadata|runs)"|: Mean \+- std dev: ',
        f"pyperf's results; {_CONVERT}",
    ),
    (
        r'"traceEvents"|"ph": ?"[XBEM]"',
        _TRACE,
    ),
    (
        r"^-++ benchmark.{0,200}: \d+ tests -|^=++ test session starts",
        "pytest's console output; run it with --benchmark-json=FILE, and send that file",
    ),
    (
        r"= Serving Benchmark Result =|^Avg latency: [\d.]++ seconds"
        r"|^Throughput: [\d.]++ requests/s",
        "vLLM's console output; send the file of --output-json, or of --save-result for serving",
    ),
    (
        r"^ *+Time \((?:mean ± σ|abs ≡)\):",
        "hyperfine's console output; run it with --export-json FILE, and send that file",
    ),
    (
        r"^# Benchmark Results\s++## |^Run: ++\[\d+/\d+\]|\| ++GPU Time ++\| ++Noise",
        "nvbench's Markdown; run it with --json FILE, and send that file",
    ),
    (
        r"^(?:CREATE TABLE IF NOT EXISTS|INSERT INTO) (?:llama_bench|test) \(\s*+build_commit",
        "llama-bench's SQL; run it with -o json",
    ),
    (
        r"^(?:cuda|cpu|xpu) ++(?:eval|train) ++\S",
        "the console output of TorchInductor's benchmarks; send the CSV of --output",
    ),
    (
        r"\A[\w=.-]++:\s*?\n +\w.*+\n0 ++\d",
        "a table that Triton printed; run it with save_path, and send the CSV",
    ),
    (
        r'"param_names":|"benchmark_dir":',
        "asv's list of benchmarks or its settings; send the whole results folder",
    ),
    (
        r"^\[ ?[\d.]++%\] ·",
        "asv's console output; send its results folder",
    ),
]
# With these keys, a file would pass for a plain table of results, and be misread.
_MISLEADING = [
    ({"machine", "arch", "ram", "version"}, "asv's machine.json; send the whole results folder"),
    ({"ph", "pid", "name"}, _TRACE),
    ({"run", "case", "verdict", "seconds", "relative_speed"}, _EXPORT),
    ({"url", "id", "format", "pull_request", "voided"}, _EXPORT),
    ({"dev", "name", "outputgraph.call_user_compiler"}, _COMPILATION),
    ({"benchmark", "mode", "score", "unit", "samples"}, f"JMH's results; {_CONVERT_OR_ACTION}"),
    ({"sample_measured_value", "iteration_count"}, f"Criterion's samples; {_CONVERT_OR_ACTION}"),
    ({"method", "job", "mean", "error"}, f"BenchmarkDotNet's results; {_CONVERT_OR_ACTION}"),
]


def describe_lookalike(text: str) -> str | None:
    """What the file seems to be and what to do, if it is of a known kind that is not read."""
    start = text.lstrip()[:20_000]
    told = next((told for look, told in _LOOKS if re.search(look, start, re.MULTILINE)), None)
    return told and f"this looks like {told}"


def describe_text(first_line: str) -> str:
    if re.search(r"[^ ][,;\t|][^ ].*[,;\t|]", first_line[:1000]):
        return (
            f"this looks like a table headed {shown(first_line)}, but no column is clearly a "
            "benchmark's name and another a measurement; head them like `name` and `latency (ms)`"
        )
    return f"{shown(first_line)} starts no known format; {_WHAT_TO_DO}"


def describe_object(keys: list[str]) -> str:
    listed = ", ".join(map(shown, keys[:5])) + ", …" * (len(keys) > 5)
    return f"this is JSON of no known format, with the keys {listed or 'missing'}; {_WHAT_TO_DO}"


def _misleading(content: Table | JsonObject) -> str | None:
    keys = set(content.keys if isinstance(content, Table) else content.fields)
    return next((told for own, told in _MISLEADING if own <= keys), None)


def _refuse(content: Table | JsonObject, _found: Collector) -> None:
    raise ValueError(f"this looks like {_misleading(content)}")


REFUSED_TABLES = ResultFormat[Table]("", lambda table: bool(_misleading(table)), _refuse)
REFUSED_OBJECTS = ResultFormat[JsonObject]("", lambda content: bool(_misleading(content)), _refuse)
