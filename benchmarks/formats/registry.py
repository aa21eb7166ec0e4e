"""Every result format, in the order of trying. CONTRIBUTING.md shows how to add one."""

from benchmarks.formats import (
    lookalikes,
    paceline_csv,
    paceline_json,
    pytorch_v3,
    speed_stats,
)
from benchmarks.formats.documents import JsonObject
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.tables import Table
from benchmarks.formats.tools import (
    asv,
    bencher,
    github_action,
    google_benchmark,
    google_console,
    hyperfine,
    inductor,
    llama_bench,
    nvbench,
    pytest_benchmark,
    timm,
    torchbench,
    triton,
    vllm,
)

TABLE_FORMATS: list[ResultFormat[Table]] = [
    paceline_csv.UPLOADED_FORMAT,
    google_benchmark.TABLE_FORMAT,
    nvbench.TABLE_FORMAT,
    llama_bench.TABLE_FORMAT,
    lookalikes.REFUSED_TABLES,
    paceline_csv.FORMAT,
    inductor.FORMAT,
    timm.TABLE_FORMAT,
    hyperfine.CSV_FORMAT,
    hyperfine.MARKDOWN_FORMAT,
]
TEXT_FORMATS: list[ResultFormat[str]] = [
    github_action.SCRIPT_FORMAT,
    speed_stats.FORMAT,
    google_console.FORMAT,
    llama_bench.MARKDOWN_FORMAT,
]
JSON_FORMATS: list[ResultFormat[JsonObject]] = [
    pytest_benchmark.FORMAT,
    nvbench.JSON_FORMAT,
    google_benchmark.JSON_FORMAT,
    github_action.JSON_FORMAT,
    asv.FORMAT,
    hyperfine.JSON_FORMAT,
    llama_bench.JSON_FORMAT,
    timm.JSON_FORMAT,
    torchbench.FORMAT,
    vllm.FORMAT,
    bencher.FORMAT,
    lookalikes.REFUSED_OBJECTS,
    pytorch_v3.FORMAT,
    paceline_json.COMPARISON_FORMAT,
    paceline_json.UPLOADED_FORMAT,
    paceline_json.FORMAT,
]
# These fit so many files that they are tried only when nothing else does.
LOOSE_TABLE_FORMATS: list[ResultFormat[Table]] = [
    triton.FORMAT,
    paceline_csv.METRIC_COLUMNS_FORMAT,
]
