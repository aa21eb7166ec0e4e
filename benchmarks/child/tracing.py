"""Notes which of the framework's Python functions run, and which lines of the changed files."""

from __future__ import annotations

import ast
import contextlib
import functools
import mmap
import os
import sys
import tempfile
import threading
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Iterator

from .names import functions_in, path_endings


class Tracer:
    """A Tracer follows this thread, and the threads and forks that start while it does.

    `changed` are paths in the repository. With `everything`, it also names the functions of all
    other files under `within`, by their paths under `root`.
    """

    def __init__(self, root: Path, within: Path, changed: list[str], everything: bool) -> None:
        self._changed = {file: path for path in changed for file in _built_file(root, path)}
        self._root, self._within = root, f"{within}{os.sep}" if everything else None
        self._seen: dict[int, tuple[CodeType, set[int] | None]] = {}
        # Both are shared with forks, such as a data loader's workers.
        self._ended = mmap.mmap(-1, 1)
        with tempfile.NamedTemporaryFile() as file:
            self._log = os.open(file.name, os.O_RDWR | os.O_APPEND)

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        sys.settrace(None)
        yield
        sys.settrace(self._on_call)

    def stop(self) -> None:
        self._ended[0] = 1
        sys.settrace(None)
        threading.settrace(None)

    def report(self) -> dict[str, Any]:
        """The trace, in which lines count from their function's first."""
        functions: dict[str, dict[str, set[int]]] = {}
        with os.fdopen(self._log, errors="replace") as log:
            log.seek(0)
            entries = {entry for entry in log if entry.endswith("\n")}
        for entry in entries:
            first, line, file = entry[:-1].split(" ", 2)
            if int(first) in _functions_by_line(file):
                path = self._changed.get(file) or os.path.relpath(file, self._root)
                name = _functions_by_line(file)[int(first)]
                functions.setdefault(path, {}).setdefault(name, set()).add(int(line) - int(first))
        loaded = {
            getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
        }
        return {
            "functions": {
                path: {name: sorted(lines) for name, lines in own.items()}
                for path, own in functions.items()
            },
            "imported": {path: file in loaded for file, path in self._changed.items()},
        }

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._ended[0]:
            sys.settrace(None)
            return None
        code = frame.f_code
        if id(code) not in self._seen:  # hashing a code object is slow
            is_changed = code.co_filename in self._changed
            is_function = code.co_name[0] != "<"
            self._seen[id(code)] = code, set() if is_changed and is_function else None
            is_wanted = is_changed or (self._within and code.co_filename.startswith(self._within))
            if is_wanted and is_function:
                self._note(code, code.co_firstlineno)
        return None if self._seen[id(code)][1] is None else self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        code, lines = self._seen[id(frame.f_code)]
        if event == "line" and lines is not None and frame.f_lineno not in lines:
            lines.add(frame.f_lineno)
            self._note(code, frame.f_lineno)
        return self._on_line

    def _note(self, code: CodeType, line: int) -> None:
        if not self._ended[0]:
            os.write(self._log, os.fsencode(f"{code.co_firstlineno} {line} {code.co_filename}\n"))


def _built_file(root: Path, path: str) -> list[str]:
    """The build's file for a repository's: the longest ending of its path that exists, if any."""
    endings = (root / each for each in path_endings(path))
    return [str(file) for file in endings if os.path.isfile(file)][:1]  # noqa: PTH113  It never raises.


@functools.lru_cache(maxsize=None)
def _functions_by_line(file: str) -> dict[int, str]:
    try:
        return {first: name for name, first, _ in functions_in(ast.parse(Path(file).read_bytes()))}
    except (OSError, SyntaxError, ValueError):  # generated code has a made-up file
        return {}
