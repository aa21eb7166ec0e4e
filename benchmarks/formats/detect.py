"""Tells a result file's format from its content, and reads it."""

import posixpath
from collections.abc import Mapping, Sequence
from functools import lru_cache

from benchmarks.formats import archives, lookalikes, paceline_csv
from benchmarks.formats.collector import Collector
from benchmarks.formats.documents import JSON_START, Documents, JsonObject
from benchmarks.formats.interface import ResultFormat
from benchmarks.formats.limits import LARGEST_BYTES, MOST_LINES, TOO_MANY_BYTES, TooLarge
from benchmarks.formats.readings import Parsed, UnreadableResults
from benchmarks.formats.registry import (
    JSON_FORMATS,
    LOOSE_TABLE_FORMATS,
    TABLE_FORMATS,
    TEXT_FORMATS,
)
from benchmarks.formats.speed_stats import has_speed_stats
from benchmarks.formats.tables import Table, possible_tables
from benchmarks.formats.text import decode, with_plain_newlines, without_log_marks

__all__ = ["LARGEST_BYTES", "find_table", "read_results"]


class _NotRecognised(ValueError):
    pass


class _UnknownFormat(UnreadableResults):
    """Among other files, such a one is left out with a note. A damaged one is not."""


def read_results(content: bytes, name: str = "") -> Parsed:
    """All results of a file or of an archive of files, or UnreadableResults.

    Some tools say what they measured only in the file's `name`.
    """
    if len(content) > LARGEST_BYTES:
        raise TooLarge(TOO_MANY_BYTES)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableResults("this is a workbook; save its sheet as CSV")
    found = Collector(name)
    if archives.is_archive(content):
        return found.finish(_read_files(archives.unpack(content), found))
    return found.finish(_read_file(content, found))


def find_table(text: str, found: Collector) -> tuple[Table, ResultFormat[Table]] | None:
    """The table in a text, and its format."""
    return _find_table(text, found, TABLE_FORMATS) or _find_table(text, found, LOOSE_TABLE_FORMATS)


def _read_files(files: Mapping[str, bytes], found: Collector) -> str:
    @lru_cache(maxsize=4)
    def text_of(path: str) -> str | None:
        return decode(files[path]) if path in files else None

    found.beside = lambda name: text_of(
        posixpath.normpath(posixpath.join(posixpath.dirname(found.path), name))
    )
    formats, commits = {}, archives.commits_in(files)
    for path, content in files.items():
        found.path = found.member = path
        found.line, found.default_commit, found.is_export = None, commits.get(path), False
        if not archives.may_hold_results(path):
            found.note("it is left out, as its name is not that of a result file")
        elif not (posixpath.basename(path) in archives.COMPANIONS and b'"version"' in content):
            try:
                formats[_read_file(content, found)] = True
            except _UnknownFormat as error:
                found.note(f"it is left out, as {error.cause}")
            except TooLarge:  # the files are, together
                raise
            except UnreadableResults as error:
                raise UnreadableResults(f"{path}: {error}") from None
    return ", ".join(formats)


def _read_file(content: bytes, found: Collector) -> str:
    text = decode(content)
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise TooLarge(f"more than {MOST_LINES:,} lines")
    if not paceline_csv.is_export(text):
        text = without_log_marks(text)
    if not text or text.isspace():
        raise _UnknownFormat("the file is empty")
    try:
        return _read(text, found)
    except ValueError as error:
        if looks := lookalikes.describe_lookalike(text):
            raise _UnknownFormat(looks) from error
        kind = _UnknownFormat if isinstance(error, _NotRecognised) else UnreadableResults
        raise kind(str(error), found.line) from error


def _read(text: str, found: Collector) -> str:
    match = _find_table(text, found, TABLE_FORMATS)
    if match and (match[0].line == 1 or not has_speed_stats(text)):
        return _read_table(*match, found)
    for each in TEXT_FORMATS:
        if each.recognises(text):
            each.read(text, found)
            return each.name
    text = with_plain_newlines(text)
    if start := JSON_START.search(text):
        return _read_json(text, start.start(), found)
    if match := _find_table(text, found, LOOSE_TABLE_FORMATS):
        return _read_table(*match, found)
    first = text.lstrip()
    found.line = text.count("\n", 0, len(text) - len(first)) + 1
    raise _NotRecognised(lookalikes.describe_text(first.partition("\n")[0]))


def _find_table(
    text: str, found: Collector, formats: Sequence[ResultFormat[Table]]
) -> tuple[Table, ResultFormat[Table]] | None:
    if JSON_START.match(text[:1000].lstrip()):
        return None
    text = text if paceline_csv.is_export(text) else text.replace("\u00a0", " ")
    pairs = ((table, each) for table in possible_tables(text, found) for each in formats)
    return next(((table, each) for table, each in pairs if each.recognises(table)), None)


def _read_table(table: Table, known: ResultFormat[Table], found: Collector) -> str:
    known.read(table, found)
    return known.name


def _read_json(text: str, start: int, found: Collector) -> str:
    found.line = 1
    if text[:start].strip():
        found.note("the text above the JSON is left out")
    documents = Documents(text, start, found)
    formats: dict[str, bool] = {}
    for document in documents.each(documents.values, "results"):
        content = JsonObject(document, documents)
        if not (known := next((each for each in JSON_FORMATS if each.recognises(content)), None)):
            kind = ValueError if formats else _NotRecognised
            raise kind(lookalikes.describe_object(list(document)))
        known.read(content, found)
        formats[known.name] = True
    return ", ".join(formats)
