"""Reads which source files, functions and statements differ between two commits or builds."""

import ast
import difflib
import filecmp
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from benchmarks.child.names import functions_in
from benchmarks.config.fields import covers
from benchmarks.git import GitError, Repository
from benchmarks.reach import native
from benchmarks.records.reach import ChangedFile

MOST_FILES = 1000
_MOST_READ = 100  # Python files; of the rest, only the name is used
_LARGEST_BYTES = 2**20
_NOT_SOURCE = (
    "doc", "docs", "example", "examples", "test", "tests", "tools", "scripts", "ci", "benchmarks",
    "*/test/*", "*/tests/*", "*_test.c*", "test_*.py", "conftest.py", "setup.py",
    "*/setup.py", ".*",
)  # fmt: skip
_OTHER_SOURCE = {".pyx", ".pxd", ".td", ".proto", ".mlir", ".rs", ".yaml", ".in"}
_UNTRACED = (ast.Global, ast.Nonlocal, ast.Try, ast.Pass)
_DEFINING = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef)

Rules = Mapping[str, Sequence[str]]


def between_commits(
    repository: Repository, base: str, head: str, rules: Rules
) -> list[ChangedFile]:
    """The source files that head adds or edits. A deleted one cannot run."""
    listing = repository.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, head)

    def read(path: str, *, of_head: bool) -> bytes:
        try:
            return repository.read_file(head if of_head else base, path)
        except GitError:
            return b"\0" if of_head else b""

    return _describe(listing.split("\0"), read, rules)


def between_folders(base: Path, head: Path, rules: Rules) -> list[ChangedFile]:
    paths = (
        Path(folder, name).relative_to(head)
        for folder, _, names in os.walk(head, followlinks=False)
        for name in names
    )
    differing = [
        str(path)
        for path in paths
        if _language(str(path), rules)
        and (head / path).is_file()
        and not ((base / path).is_file() and filecmp.cmp(base / path, head / path, shallow=False))
    ]

    def read(path: str, *, of_head: bool) -> bytes:
        file = (head if of_head else base) / path
        return file.read_bytes() if file.is_file() else b""

    return _describe(sorted(differing), read, rules)


def _language(path: str, rules: Rules) -> str:
    suffix = PurePosixPath(path).suffix
    if not path.isprintable() or (covers(path, _NOT_SOURCE) and not covers(path, rules)):
        return ""
    if suffix == ".py":
        return "python"
    if suffix in native.SUFFIXES or covers(path, rules):
        return "native"
    is_binary = ".so" in PurePosixPath(path).suffixes
    return "other" if suffix in _OTHER_SOURCE or is_binary else ""


def _describe(paths: Iterable[str], read: Callable[..., bytes], rules: Rules) -> list[ChangedFile]:
    files, reads = [], 0
    for path in [path for path in paths if _language(path, rules)][:MOST_FILES]:
        if (language := _language(path, rules)) == "native":
            files.append(native.describe_native(path, rules))
        elif language == "other":
            files.append(ChangedFile(path=path, language="other"))
        elif (reads := reads + 1) > _MOST_READ:
            files.append(ChangedFile(path=path, language="python", is_read=False))
        else:
            files.append(describe_python(path, read(path, of_head=False), read(path, of_head=True)))
    return files


def describe_python(path: str, old: bytes, new: bytes) -> ChangedFile:
    file = ChangedFile(path=path, language="python", is_read=False)
    if max(len(old), len(new)) > _LARGEST_BYTES:
        return file
    try:
        earlier, module = ast.parse(old), ast.parse(new)
        functions = list(functions_in(module))
        removed = {each[0] for each in functions_in(earlier)} - {each[0] for each in functions}
        changes_more = bool(removed) or _outside_functions(earlier) != _outside_functions(module)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return file
    file.is_read, file.changes_more = True, changes_more
    owners = {  # an inner function comes after its outer one, and so takes its lines
        line: (name, first, node)
        for name, first, node in functions
        for line in range(first, node.end_lineno + 1)
    }
    lines, changed = new.splitlines(), set[int]()
    before = old.splitlines()
    for what, gone, _, start, end in difflib.SequenceMatcher(None, before, lines).get_opcodes():
        if what == "delete" and start in owners:
            name, _, node = owners[start]
            if (
                len(before[gone]) - len(before[gone].lstrip()) > node.col_offset
            ):  # not what follows it
                file.functions.setdefault(name, [])
        elif what != "equal":
            changed.update(line + 1 for line in range(start, end) if lines[line].strip())
    for name, first, node in {owners[line] for line in changed & owners.keys()}:
        spans = {(a, b) for a, b in _statements(node) if changed.intersection(range(a, b + 1))}
        own = [(a - first, b - first) for a, b in spans if owners[a][2] is node]
        file.functions[name] = sorted([*file.functions.get(name, []), *own])
    return file


def _outside_functions(block: ast.Module | ast.ClassDef) -> list[object]:
    """What a module or class does as it is imported, besides importing and defining functions."""
    found: list[object] = []
    for node in block.body:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.ClassDef):
            heading = [*node.decorator_list, *node.bases, *node.keywords]
            found.append((node.name, list(map(ast.dump, heading)), _outside_functions(node)))
        elif not (is_text or isinstance(node, _DEFINING)):
            found.append(ast.dump(node))
    return found


def _statements(function: ast.FunctionDef) -> Iterable[tuple[int, int]]:
    """The first and last line of each statement that runs. Of a block, only its heading."""
    for node in ast.walk(function):
        if not isinstance(node, ast.stmt) or node is function or isinstance(node, _UNTRACED):
            continue
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        body = getattr(node, "body", None)
        yield node.lineno, max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or 0
