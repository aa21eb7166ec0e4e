"""Cuts a table or a JSON list that is too large for one upload into records, as it reads it."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, TextIO

from benchmarks.formats import limits
from benchmarks.formats.collector import Collector
from benchmarks.formats.detect import find_table
from benchmarks.formats.documents import JSON_START
from benchmarks.formats.readings import UnreadableResults

_CHUNK = 2**20
_LISTS = "results|uploaded|pulls|runs|cases|launches|alerts|uploads"  # the API's exports
_LIST_START = re.compile(rf'\s*(\{{[^\[]*?"(?:{_LISTS})"\s*:\s*)?\[')
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_NOT_SPLIT = (
    "it is too large for one upload, and only a table, JSON lines or a JSON list can be sent in "
    "parts; split it into files of up to 30 MB"
)


class Records(NamedTuple):
    """Any run of `records` between `head` and `tail` is a file of the same format."""

    head: str
    records: Iterator[str]
    tail: str = ""


def split_records(stream: TextIO) -> Records:
    start = stream.read(_CHUNK) + stream.readline(_CHUNK)
    if JSON_START.match(start.lstrip()):
        return _split_json(start, stream)
    if not (match := find_table(start, Collector())):
        raise UnreadableResults(_NOT_SPLIT)
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", start)
    return Records("".join(lines[: match[0].line]), _rows(chain(lines[match[0].line :], stream)))


def _rows(lines: Iterator[str]) -> Iterator[str]:
    """Lines, joined where a quoted cell runs over several."""
    row = ""
    for line in lines:
        if (row := row + line).count('"') % 2 == 0 or len(row) > _CHUNK:
            yield row
            row = ""
    yield row


def _split_json(start: str, stream: TextIO) -> Records:
    try:
        first, end = json.JSONDecoder().raw_decode(start.lstrip())
        is_sequence = isinstance(first, dict) and bool(start.lstrip()[end:].strip())
    except (ValueError, RecursionError):
        is_sequence = False
    if is_sequence:
        return Records("", _values(start, stream, ""))
    if not (head := _LIST_START.match(start)):
        raise UnreadableResults(_NOT_SPLIT)
    tail = "]}" if head[1] else "]"
    return Records(head[0], _values(start[head.end() :], stream, tail), tail)


def _values(text: str, stream: TextIO, tail: str) -> Iterator[str]:
    """Each value with the white space and the comma before it, so that lines keep their numbers."""
    decoder, at = json.JSONDecoder(), 0
    while True:
        try:
            between = _BETWEEN.match(text, at)
            end = decoder.raw_decode(text, between.end() if between else at)[1]
        except (ValueError, RecursionError):
            if len(text) - at > limits.LARGEST_BYTES or not (more := stream.read(_CHUNK)):
                break
            text, at = text[at:] + more, 0
        else:
            yield text[at:end]
            at = end
    if "".join(text[at:].split()) != tail:
        raise UnreadableResults(
            f"after the last whole result comes {text[at:].strip()[:40]!r}; the file is cut off or "
            'damaged there, or has keys after "results", which must stand before it'
        )
