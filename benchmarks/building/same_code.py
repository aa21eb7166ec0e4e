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
_DERIVED = {".git", "__pycache__"}

_Entry = tuple[int, int] | Path  # a file's mode and size, or where a link leads


def is_same_code(base: Path, head: Path, package: str, suite_text: str) -> bool:
    """Takes the builds' top folders, the subject's package, and the suite's source and settings.

    They may differ only in documents, tests and the like that lie outside the package, and that
    neither the suite nor any Python file of the build names.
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
            if _is_file(entry) and _is_loaded_source(path, package)
        )
        return not (mention.search(suite_text.encode()) or any(map(mention.search, sources)))
    except (OSError, RuntimeError):  # an unreadable file, or a loop of links
        return False


def _entries(build: Path) -> Iterator[tuple[PurePath, _Entry]]:
    """Links are not followed: a pull request may point them anywhere."""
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
    """Those that need no reading come first."""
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


def _is_loaded_source(path: PurePath, package: str) -> bool:
    return path.suffix == ".py" and path.name != "setup.py" and not _is_unloaded(path, package)


def _mention_of(paths: Collection[PurePath]) -> re.Pattern[bytes]:
    """As a string that ends in a file's name or suffix, or as its folder in a path or an import."""
    endings = {ending for path in paths for ending in (path.name, f"*{path.suffix}")} - {"*"}
    forms = [rf"{re.escape(ending)}['\"]" for ending in endings]
    for folder in {re.escape(path.parts[0]) for path in paths if len(path.parts) > 1}:
        forms += [rf"(['\"}}]/?|\./){folder}['\"/.]", rf"\b(import|from) +{folder}\b"]
    return re.compile(os.fsencode("|".join(forms)))
