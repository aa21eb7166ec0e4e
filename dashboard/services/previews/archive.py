"""Reads an untrusted zip or tar archive. Nothing is ever extracted under its own name."""

import contextlib
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

LARGEST_ARCHIVE = 256 * 2**20
LARGEST_CONTENT = 1024 * 2**20
MOST_ENTRIES = 50_000
_LONGEST_PATH = 500
_LARGEST_TAR_HEADER = 2**20
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError,
    NotImplementedError, RuntimeError, UnicodeError,
)  # fmt: skip


class BadArchive(Exception):
    pass


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    is_folder: bool
    is_plain: bool
    open: Callable[[], IO[bytes] | None]

    def chunks(self) -> Iterator[bytes]:
        """The file's content. zipfile and tarfile stop at the declared size, which was checked."""
        with _damage_explained(), self.open() or contextlib.nullcontext() as stream:
            while stream and (chunk := stream.read(2**20)):
                yield chunk


class _ModestTarInfo(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads a long name or a pax header whole, whatever size it claims.
        if not self.isreg() and self.size > _LARGEST_TAR_HEADER:
            raise BadArchive("it has a header of over 1 MiB")
        member: tarfile.TarInfo = super()._proc_member(tar)  # type: ignore[misc]
        return member


@contextlib.contextmanager
def open_archive(file: IO[bytes]) -> Iterator[dict[str, Member]]:
    """Check a whole archive, then yield its files by path from the folder that has index.html."""
    with contextlib.ExitStack() as opened:
        with _damage_explained():
            files = _checked(_members(file, opened))
        yield _from_the_index(files)


@contextlib.contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        message = str(error).partition("\n")[0][:200].removesuffix(":")
        raise BadArchive(f"it is not a whole zip or tar archive ({message})") from None


def _members(file: IO[bytes], opened: contextlib.ExitStack) -> Iterator[Member]:
    file.seek(0)
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        archive = opened.enter_context(zipfile.ZipFile(file))
        for info in archive.infolist():
            is_plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG)
            reader = partial(archive.open, info)
            yield Member(info.filename, info.file_size, info.is_dir(), is_plain, reader)
        return
    tar = opened.enter_context(tarfile.open(fileobj=file, tarinfo=_ModestTarInfo))  # noqa: SIM115
    for entry in tar:
        is_plain = entry.isreg() and not entry.issparse()
        yield Member(
            entry.name, entry.size, entry.isdir(), is_plain, partial(tar.extractfile, entry)
        )


def _checked(members: Iterator[Member]) -> dict[str, Member]:
    files, total = {}, 0
    for count, member in enumerate(members, start=1):
        total += member.size
        if count > MOST_ENTRIES:
            raise BadArchive(f"it has more than {MOST_ENTRIES:,} entries")
        if total > LARGEST_CONTENT or member.size < 0:
            raise BadArchive(f"it unpacks to more than {LARGEST_CONTENT // 2**20} MiB")
        path = _safe_path(member.name)
        if not member.is_folder and not member.is_plain:
            raise BadArchive(f"{path!r} is a link or a special file; pack plain files")
        # Finder's resource forks, and Sphinx's cache, which holds paths of the build machine.
        if not member.is_folder and not {"__MACOSX", ".doctrees"} & set(path.split("/")):
            files[path] = member
    return files


def _safe_path(name: str) -> str:
    name = name.replace("\\", "/")  # as some Windows tools write them
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or name[1:3] == ":/":
        raise BadArchive(f"the path {name[:200]!r} leaves the archive")
    if len(name) > _LONGEST_PATH or any(
        each < " " or "\ud800" <= each <= "\udfff" for each in name
    ):
        raise BadArchive(f"the path {name[:200]!r} is too long, or not plain UTF-8 text")
    return "/".join(parts)


def _from_the_index(files: dict[str, Member]) -> dict[str, Member]:
    """Strip leading folders until index.html is at the top, as archives often include them."""
    while "index.html" not in files:
        if len({path.partition("/")[0] for path in files}) != 1 or any("/" not in p for p in files):
            raise BadArchive("it has no index.html at its top; pack the folder of HTML pages")
        files = {path.partition("/")[2]: member for path, member in files.items()}
    return files
