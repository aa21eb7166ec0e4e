"""Every result format, in the order of trying. CONTRIBUTING.md shows how to add one."""

from benchmarks.formats import (
    google_benchmark,
    paceline_csv,
    paceline_json,
    pytest_benchmark,
    pytorch_v3,
    speed_stats,
)
from benchmarks.formats.documents import JsonObject
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.tables import Table

TABLE_FORMATS: list[ResultFormat[Table]] = [
    paceline_csv.UPLOADED_FORMAT,
    paceline_csv.FORMAT,
]
TEXT_FORMATS: list[ResultFormat[str]] = [
    speed_stats.FORMAT,
]
JSON_FORMATS: list[ResultFormat[JsonObject]] = [
    pytest_benchmark.FORMAT,
    google_benchmark.FORMAT,
    pytorch_v3.FORMAT,
    paceline_json.COMPARISON_FORMAT,
    paceline_json.UPLOADED_FORMAT,
    paceline_json.FORMAT,
]
# These fit so many files that they are tried only when nothing else does.
LOOSE_TABLE_FORMATS: list[ResultFormat[Table]] = [
    paceline_csv.METRIC_COLUMNS_FORMAT,
]
