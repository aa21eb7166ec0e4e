"""Reads a file or a folder of any size, as parts that each fit one upload."""

import io
import json
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.commands.input_file import read_input
from benchmarks.errors import UsageError
from benchmarks.formats import archives, limits
from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import Parsed, UnreadableResults
from benchmarks.formats.splitting import Records, split_records
from benchmarks.grouping import groups

_PART_BYTES = 12_000_000
_PART_RECORDS = 100_000
_PART_FILES = 5000
_UNSPLIT = "give the path of the file or the unpacked folder, which can be sent in parts"
_Read = Callable[[bytes, str], Parsed]
_Item = TypeVar("_Item")


class Part(NamedTuple):
    name: str  # of its file or folder
    content: bytes
    parsed: Parsed
    is_whole: bool = False


def read_parts(name: str, *, for_upload: bool = False) -> Iterator[Part]:
    """The parts of a file, a folder or standard input. A file that fits an upload is one part."""
    read = _read_for_upload if for_upload else read_results
    try:
        if name != "-" and Path(name).is_dir():
            yield from _folder_parts(Path(name).resolve(), read)
        else:
            yield from _file_parts(name, read)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or name}: {error.strerror}") from None


def _file_parts(name: str, read: _Read) -> Iterator[Part]:
    content, shown = (
        read_input(name, limits.LARGEST_BYTES + 1),
        "" if name == "-" else Path(name).name,
    )
    try:
        yield Part(shown, content, read(content, shown), is_whole=True)
        return
    except limits.TooLarge as error:
        if name == "-" or archives.is_archive(content):
            raise UnreadableResults(f"{error.excess}; {_UNSPLIT}") from None
    encoding = json.detect_encoding(content)
    del content
    try:
        with Path(name).open(encoding=encoding, newline="") as stream:
            yield from _record_parts(shown, split_records(stream), read)
    except UnicodeDecodeError:
        raise UnreadableResults(f"not valid {encoding}; save the file as UTF-8") from None


def _record_parts(name: str, file: Records, read: _Read) -> Iterator[Part]:
    lines_before = 0

    def make(records: Sequence[str]) -> Part:
        nonlocal lines_before
        body = "".join(records)
        inner = re.sub(r"\A(\s*),", r"\1", body) if file.tail else body
        content = (file.head + inner + file.tail).encode()
        try:
            part = Part(name, content, read(content, name))
        except limits.TooLarge:
            raise
        except UnreadableResults as error:
            raise UnreadableResults(error.cause, error.line and error.line + lines_before) from None
        lines_before += body.count("\n")
        return part

    for records in groups(filter(None, file.records), len, _PART_BYTES, _PART_RECORDS):
        if "".join(records[:100]).strip():
            yield from _halved(records, make)


def _folder_parts(folder: Path, read: _Read) -> Iterator[Part]:
    paths = sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names)
    files = []
    for path in (
        each for each in paths if not archives.is_hidden(each.relative_to(folder).as_posix())
    ):
        if not archives.may_hold_results(path.name):
            print(
                f"note: {path} is left out, as it is not named like a result file", file=sys.stderr
            )
        elif path.stat().st_size > _PART_BYTES:
            yield from (each._replace(is_whole=False) for each in _file_parts(str(path), read))
        else:
            files.append(path)

    def make(some: Sequence[Path]) -> Part:
        content = _zipped(folder, some)
        return Part(folder.name, content, read(content, folder.name), len(some) == len(files))

    for some in groups(files, lambda path: path.stat().st_size, _PART_BYTES, _PART_FILES):
        yield from _halved(some, make)
    if not any(map(archives.may_hold_results, map(str, paths))):
        raise UnreadableResults("the folder holds no result files")


def _zipped(folder: Path, files: Sequence[Path]) -> bytes:
    """The files, with those that describe them. The same files always give the same bytes."""
    above = {each for path in files for each in path.parents if each.is_relative_to(folder.parent)}
    companions = {each / name for each in above for name in archives.COMPANIONS}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in sorted({*files, *filter(Path.is_file, companions)}):
            inner = path.relative_to(folder.parent).as_posix().encode(errors="replace").decode()
            archive.writestr(zipfile.ZipInfo(inner), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _halved(items: Sequence[_Item], make: Callable[[Sequence[_Item]], Part]) -> Iterator[Part]:
    """One part of the items, or several if they exceed a limit together."""
    try:
        yield make(items)
    except limits.TooLarge:
        if len(items) == 1:
            raise
        yield from _halved(items[: len(items) // 2], make)
        yield from _halved(items[len(items) // 2 :], make)


def _read_for_upload(content: bytes, name: str) -> Parsed:
    parsed = read_results(content, name)
    if len({each.series_key for each in parsed.readings}) > limits.MOST_SERIES:
        raise limits.TooLarge(limits.TOO_MANY_SERIES)
    return parsed
