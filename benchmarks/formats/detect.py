"""Tells a result file's format from its content, and reads it."""

import re
from collections.abc import Callable

from benchmarks.formats import (
    google_benchmark,
    paceline_csv,
    paceline_json,
    pytest_benchmark,
    pytorch_v3,
    speed_stats,
)
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import Documents, Row
from benchmarks.formats.limits import LARGEST_BYTES, MOST_LINES
from benchmarks.formats.paceline_rows import FIELDS, MAIN_FIELDS, field_name
from benchmarks.formats.readings import Parsed, UnreadableResults
from benchmarks.formats.text import decode, shown, with_plain_newlines, without_log_marks

__all__ = ["LARGEST_BYTES", "read_results"]

_Reader = Callable[[Row, Documents, Collector], None]

_JSON_START = re.compile(r"""^[ \t\ufeff]*+(?:\{\s*+(?:["'}/]|\Z)|\[\s*+(?:[\[{\]]|\Z))""", re.M)
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")
_EXPECTED = (
    "expected Speed stats, the JSON of pytest-benchmark, Google Benchmark, PyTorch (v3) or "
    f"Paceline, or CSV with the header {','.join(MAIN_FIELDS)}"
)


def read_results(content: bytes) -> Parsed:
    """All of a file's results, or UnreadableResults."""
    if len(content) > LARGEST_BYTES:
        raise UnreadableResults(f"larger than {LARGEST_BYTES // 10**6} MB; split the file")
    if content.startswith(_ARCHIVES):
        raise UnreadableResults("this is an archive or a workbook; unpack it, or save it as CSV")
    text = decode(content)
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise UnreadableResults(f"more than {MOST_LINES:,} lines; split the file")
    found = Collector()
    try:
        return found.finish(_read(text, found))
    except ValueError as error:
        raise UnreadableResults(str(error), found.line) from error


def _read(text: str, found: Collector) -> str:
    # In an export, a colour code or a no-break space is part of a name.
    is_export = text.startswith(",".join(FIELDS))
    if not is_export:
        text = without_log_marks(text)
    if not text or text.isspace():
        raise UnreadableResults("the file is empty")
    opens_as_json = _JSON_START.match(text.lstrip())
    header = None if opens_as_json else paceline_csv.find_header(text)
    if header and (header.line == 1 or not speed_stats.has_speed_stats(text)):
        paceline_csv.read(text if is_export else text.replace("\u00a0", " "), header, found)
        return "paceline-csv"
    text = with_plain_newlines(text)
    is_json = opens_as_json and text.rstrip().endswith(("}", "]"))
    if not is_json and speed_stats.mentions_speed_stats(text):
        speed_stats.read(text, found)
        return "speed-stats"
    if start := _JSON_START.search(text):
        return _read_json(text, start.start(), found)
    first = text.lstrip()
    line = text.count("\n", 0, len(text) - len(first)) + 1
    quoted = shown(first.partition("\n")[0])
    raise UnreadableResults(f"{quoted} starts no known format; {_EXPECTED}", line)


def _read_json(text: str, start: int, found: Collector) -> str:
    found.line = 1
    if text[:start].strip():
        found.note("the text above the JSON is left out")
    documents = Documents(text, start, found)
    formats = {}
    for document in documents.each(documents.values, "results"):
        name, reader = _recognise(document)
        reader(document, documents, found)
        formats[name] = True
    return ", ".join(formats)


def _recognise(document: Row) -> tuple[str, _Reader]:
    if "benchmarks" in document:
        rows = document["benchmarks"]
        first = rows[0] if isinstance(rows, list) and rows else None
        if "machine_info" in document or (isinstance(first, dict) and "stats" in first):
            return "pytest-benchmark", pytest_benchmark.read
        if "context" in document or (isinstance(first, dict) and "real_time" in first):
            return "google-benchmark", google_benchmark.read
    if isinstance(document.get("metric"), dict):
        return "pytorch-v3", pytorch_v3.read
    if "cases" in document and "verdict" in document:
        return "paceline-compare", paceline_json.read_comparison
    keys = {field_name(key[:100]) for key in document}
    if "results" in keys:
        return "paceline-json", paceline_json.read_results
    if keys & {"name", "value"}:
        return "paceline-json", paceline_json.read_result
    raise ValueError(f"this object is of no known format; {_EXPECTED}")
