"""Tells a result file's format from its content, and reads it."""

from benchmarks.formats import (
    paceline_csv,
)
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JSON_START, Documents, JsonObject
from benchmarks.formats.limits import LARGEST_BYTES, MOST_LINES
from benchmarks.formats.paceline_rows import MAIN_FIELDS
from benchmarks.formats.readings import Parsed, UnreadableResults
from benchmarks.formats.registry import JSON_FORMATS, TEXT_FORMATS
from benchmarks.formats.text import decode, shown, with_plain_newlines, without_log_marks

__all__ = ["LARGEST_BYTES", "read_results"]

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
    if not paceline_csv.is_export(text):
        text = without_log_marks(text)
    if not text or text.isspace():
        raise UnreadableResults("the file is empty")
    for each in TEXT_FORMATS:
        if each.recognises(text):
            each.read(text, found)
            return each.name
    text = with_plain_newlines(text)
    if start := JSON_START.search(text):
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
        content = JsonObject(document, documents)
        if not (known := next((each for each in JSON_FORMATS if each.recognises(content)), None)):
            raise ValueError(f"this object is of no known format; {_EXPECTED}")
        known.read(content, found)
        formats[known.name] = True
    return ", ".join(formats)
