"""Opens a zip or tar archive of result files in memory, as a folder is sent."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import IO

from benchmarks.formats import limits
from benchmarks.formats.readings import UnreadableResults

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".js", ".txt", ".log", ".md", ".out", ""}
_SHA = re.compile(r"(?<![^\W_])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,64}(?![^\W_])")
_HEX = re.compile(r"(?<![^\W_])[0-9a-f]{7,64}(?![^\W_])")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, OSError, EOFError)
# asv's files that describe the results beside them, and hold none.
COMPANIONS = ("benchmarks.json", "machine.json")


def is_archive(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\x1f\x8b")) or content[257:262] == b"ustar"


def is_hidden(path: str) -> bool:
    """Whether git, an editor or macOS made the file. pytest-benchmark's folder is hidden too."""
    *folders, name = PurePosixPath(path).parts or [""]
    return name.startswith(".") or bool({".git", "__MACOSX"} & {*folders})


def may_hold_results(path: str) -> bool:
    file = PurePosixPath(path)
    is_about = file.stem.upper() in ("README", "LICENSE", "SOURCE")
    return file.suffix.lower() in _SUFFIXES and not is_about


def commits_in(paths: Collection[str]) -> dict[str, str]:
    """The commit that each path names, as in `results/3f2a9c1/latency.json`.

    Digits alone could be a date, so they count only where another path has a SHA in their place.
    """
    matches = {path: match for path in paths for match in _SHA.finditer(path)}
    places = {(path[: match.start()], len(match[0])) for path, match in matches.items()}
    digits = {
        path: match
        for path in paths
        for match in _HEX.finditer(path)
        if (path[: match.start()], len(match[0])) in places
    }
    return {path: match[0] for path, match in (digits | matches).items()}


def unpack(content: bytes) -> dict[str, bytes]:
    """The files by their paths, in order. Nothing is written to the disk."""
    files, left = {}, limits.LARGEST_BYTES
    try:
        for count, (path, stream) in enumerate(_members(content)):
            if count >= limits.MOST_FILES:
                raise limits.TooLarge(f"more than {limits.MOST_FILES:,} files")
            data = stream.read(left + 1)
            if (left := left - len(data)) < 0:
                raise limits.TooLarge(f"unpacked, it is {limits.TOO_MANY_BYTES}")
            path = str(PurePosixPath("".join(each for each in path if each.isprintable())))
            if not is_hidden(path):
                files[path] = data
    except (*_DAMAGE, RuntimeError, ValueError) as error:  # such as for a password
        raise UnreadableResults(
            f"this is no readable zip or tar archive ({error!r:.80}); unpack it first"
        ) from None
    if "[Content_Types].xml" in files or "mimetype" in files:
        raise UnreadableResults("this is a workbook; save its sheet as CSV")
    return dict(sorted(files.items()))


def _members(content: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, archive.open(entry)
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        for member in tar:
            if member.isfile() and (stream := tar.extractfile(member)):
                yield member.name, stream
