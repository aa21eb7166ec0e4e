"""How files, functions and operators are named, alike in a trace and in a change."""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import Any, Iterator

_AROUND_AN_OPERATOR = re.compile(
    r"^_*(dispatch|native|cudnn|mkldnn|cpu|gpu|cuda)_"
    r"|_?(kernels?|ops?|utils?|grad|backward\d*|update|cpu|gpu|cuda|[123]d)_?$"
)


def path_endings(path: str) -> list[str]:
    """The paths that a repository's file may have in a build, longest first."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(max(1, len(parts) - 1))]


def functions_in(module: ast.AST) -> Iterator[tuple[str, int, Any]]:
    """Each function's dotted name, first line and node. A name that recurs gets a number."""
    counts: Counter[str] = Counter()
    for name, first, node in _functions(module, ""):
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name} ({counts[name]})", first, node


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, int, Any]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            first = min([child.lineno, *(each.lineno for each in child.decorator_list)])
            yield prefix + child.name, first, child
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from _functions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(child, prefix)


def operator_key(name: str) -> str:
    """What `aten::max_pool2d`, `max_pool_2d_backward` and `MaxPoolKernel` have in common."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition("::")[2]).lower()
    while True:
        shorter = _AROUND_AN_OPERATOR.sub("", name)
        if shorter in (name, ""):
            return name.replace("_", "")
        name = shorter
