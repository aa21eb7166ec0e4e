"""Whether two builds are the same in all that a case could load. In doubt, they are not."""

import filecmp
import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

_UNLOADED_FOLDERS = {"doc", "docs", "example", "examples", "test", "tests", ".github", ".gitlab"}
_UNLOADED_NAMES = re.compile(
    r".*\.(md|rst|adoc)|(readme|licen[cs]e|copying|notice|authors|changelog|codeowners)(\.txt)?"
    r"|\.(gitignore|mailmap|editorconfig|clang-format|clang-tidy|pre-commit-config\.yaml)",
    re.IGNORECASE,
)
_INSTALL_RECORDS = {"RECORD", "direct_url.json"}  # pip notes in them where the wheel lay
_PACKAGING = {"setup.py", "setup.cfg", "pyproject.toml", "MANIFEST.in", "Makefile"}
_LARGEST_SEARCHED_BYTES = 4 * 2**20
_DERIVED = {".git", "__pycache__", "paceline-commit"}

_Entry = tuple[int, int] | Path  # a file's mode and size, or where a link leads


def is_same_code(base: Path, head: Path, package: str, suite_text: str) -> bool:
    """Whether two builds, given by their top folders, are the same code for this suite.

    They may differ only in documents, tests and the like that lie outside `package`, and that
    neither `suite_text` (its source and settings) nor any other file of the build names.
    """
    try:
        entries, unloaded = dict(_entries(head)), set()
        for path in _differences(base, dict(_entries(base)), head, entries):
            if not _is_unloaded(path, package):
                return False
            unloaded.add(path)
        links = [entry for entry in entries.values() if isinstance(entry, Path)]
        if any(path.is_relative_to(link) for path in unloaded for link in links):
            return False
        if not unloaded:
            return True
        mention = _mention_of(unloaded)
        sources = (
            (head / path).read_bytes()
            for path, entry in entries.items()
            if _is_searched(entry) and _may_name_files(path, package)
        )
        return not (mention.search(suite_text.encode()) or any(map(mention.search, sources)))
    except (OSError, RuntimeError):  # an unreadable file, or a loop of links
        return False


def are_documents(paths: Collection[str], package: str) -> bool:
    """Whether these files of a repository are all documents, tests and the like.

    Workflows are not, since they may say how CI builds.
    """
    return all(
        _is_unloaded(path, package) and "workflows" not in path.parts
        for path in map(PurePath, paths)
    )


def _entries(build: Path) -> Iterator[tuple[PurePath, _Entry]]:
    """Each file and link of a build. Links are not followed, as they may point anywhere."""
    waiting = [root := build.resolve()]
    while waiting:
        for path in waiting.pop().iterdir():
            facts = path.lstat()
            if path.name in _DERIVED:
                continue
            if stat.S_ISLNK(facts.st_mode):
                target = path.resolve()
                inner = target.relative_to(root) if target.is_relative_to(root) else target
                yield path.relative_to(root), inner
            elif stat.S_ISDIR(facts.st_mode):
                waiting.append(path)
            else:
                kind = stat.S_IFMT(facts.st_mode) | facts.st_mode & stat.S_IXUSR
                yield path.relative_to(root), (kind, facts.st_size)


def _differences(
    base: Path, before: dict[PurePath, _Entry], head: Path, after: dict[PurePath, _Entry]
) -> Iterator[PurePath]:
    """The paths that differ between two builds, first those that need no reading."""
    alike = {path for path in before.keys() & after.keys() if before[path] == after[path]}
    yield from (before.keys() | after.keys()) - alike
    filecmp.clear_cache()
    for path in alike:
        if isinstance(entry := after[path], Path):
            continue
        if not (_is_file(entry) and filecmp.cmp(base / path, head / path, shallow=False)):
            yield path


def _is_file(entry: _Entry) -> bool:
    return isinstance(entry, tuple) and stat.S_ISREG(entry[0])


def _is_unloaded(path: PurePath, package: str) -> bool:
    if package in path.parts[:-1] and path.parts[0] not in _UNLOADED_FOLDERS - {package}:
        return False
    if path.parent.suffix == ".dist-info":
        return path.name in _INSTALL_RECORDS
    return path.parts[0] in _UNLOADED_FOLDERS or bool(_UNLOADED_NAMES.fullmatch(path.name))


def _is_searched(entry: _Entry) -> bool:
    return isinstance(entry, tuple) and _is_file(entry) and entry[1] <= _LARGEST_SEARCHED_BYTES


def _may_name_files(path: PurePath, package: str) -> bool:
    """Whether a file could name a path that is opened. Packaging names the README harmlessly."""
    is_packaging = str(path) in _PACKAGING or path.parent.suffix in (".dist-info", ".egg-info")
    return not (is_packaging or _is_unloaded(path, package))


def _mention_of(paths: Collection[PurePath]) -> re.Pattern[bytes]:
    """A pattern for a mention of any path: in full, or by its name, suffix or top folder."""
    forms = {rf"{re.escape(path.name)}['\"]" for path in paths}
    forms |= {rf"([*}}'\"]|%s){re.escape(path.suffix)}['\"]" for path in paths if path.suffix}
    for path in (path for path in paths if len(path.parts) > 1):
        folder = re.escape(path.parts[0])
        forms |= {rf"(['\"}}]/?|\./){folder}['\"/.]", rf"\b(import|from) +{folder}\b"}
        forms.add(re.escape(str(path)))
    return re.compile(os.fsencode("|".join(forms)))
